#include "core/require.hpp"
#include "experiments/campaign/store.hpp"
#include "experiments/exit_problem.hpp"
#include "simulate/divergence_tally.hpp"

#include <fmt/format.h>

namespace bbpflow {
namespace {

using detail::PathId;
using detail::PathRecord;
using detail::require;
using detail::Side;
using std::filesystem::path;

detail::Manifest common_manifest(const std::vector<path>& folders) {
  require(!folders.empty(), "merge", "needs the folder of a campaign, or those of its shards");
  std::optional<detail::Manifest> first;
  for (const path& folder : folders) {
    require(holds_campaign(folder), folder.string(), "holds no campaign's work");
    const detail::Manifest manifest = detail::read_manifest(detail::manifest_file(folder));
    const std::string difference = first ? first_difference(manifest, *first) : "";
    require(difference.empty(), folder.string(), "holds another campaign than {}: {}",
            folders.front().string(), difference);
    first = first.value_or(manifest);
  }
  return *first;
}

void require_complete(const detail::Manifest& manifest, const detail::Ledger& ledger,
                      std::optional<Index> shards) {
  std::set<Index> positions;
  std::set<Index> short_shards;
  Index total = 0;
  for_each_path(manifest, [&](const PathId& id, Index position) {
    total = position + 1;
    if (!ledger.has(id)) {
      positions.insert(position);
      short_shards.insert((position % shards.value_or(1)) + 1);
    }
  });
  const auto noted = [](bool applies, const std::string& words) { return applies ? words : ""; };
  require(positions.empty(), "merge",
          "{} of {} replicas are missing{}{}{}. Add the missing folders, or run the campaign again "
          "to finish them",
          positions.size(), total,
          noted(shards > 1, fmt::format(", from shard or rank {} of {}",
                                        fmt::join(short_shards, ", "), shards.value_or(1))),
          noted(ledger.doubled() > 0, "; some others were given twice"),
          noted(ledger.damaged() > 0, fmt::format("; damaged records: {}", ledger.damaged())));
}

CurveDistribution distribution_at(std::size_t report, const std::vector<PathRecord>& replicas) {
  std::vector<std::vector<double>> columns;
  for (const PathRecord& replica : replicas) {
    if (report < replica.curve.size()) {
      const Vector& row = replica.curve[report];
      columns.resize(row.size());
      for (Index i = 0; i < row.size(); ++i) {
        columns[i].push_back(row[i]);
      }
    }
  }
  if (columns.empty()) {
    return {};
  }
  CurveDistribution result{.replicas = std::ssize(columns[0]),
                           .step = distribution(columns[0]).mean.value,
                           .time = distribution(columns[1]).mean.value};
  std::transform(columns.begin() + 2, columns.end(), std::back_inserter(result.observables),
                 distribution);
  return result;
}

/// The flows of the replicas in `kept`. If one failed there is no theory, and the result says why.
void add_theory(const detail::Ledger& ledger, std::size_t point, const detail::PointPlan& plan,
                const std::vector<Index>& kept, PointResult& result) {
  ExitSide side;
  for (const Index replica : kept) {
    PathRecord flow = ledger.read({point, plan.flows > 1 ? replica : 0, Side::flow});
    if (!flow.status.ok()) {
      result.exits.why_no_theory = flow.status.message;
      const bool is_failure = flow.status.code != Status::Code::unresolved || plan.simulations == 0;
      result.status = is_failure && result.status.ok() ? flow.status : result.status;
      return;
    }
    side.replicas.push_back(std::move(flow.exits));
  }
  result.exits.theory = std::move(side);
}

PointResult merge_point(const detail::Ledger& ledger, std::size_t point,
                        const detail::PointPlan& plan) {
  std::vector<PathRecord> replicas;
  detail::DivergenceTally divergences;
  std::vector<Index> kept;
  for (Index number = 0; number < plan.replicas; ++number) {
    if (plan.simulations > 0) {
      const PathRecord& replica =
          replicas.emplace_back(ledger.read({point, number, Side::simulation}));
      divergences.add(replica.status, replica.steps);
    }
    if (replicas.empty() || replicas.back().status.ok()) {
      kept.push_back(number);
    }
  }
  PointResult result{.labels = plan.labels,
                     .replicas = plan.replicas,
                     .diverged = divergences.count(),
                     .status = divergences.status(),
                     .exits = plan.outline};
  for (std::size_t report = 0; report < plan.reports.size() && !replicas.empty(); ++report) {
    if (CurveDistribution row = distribution_at(report, replicas); row.replicas > 0) {
      row.requested = plan.reports[report];
      result.curve.push_back(std::move(row));
    }
  }
  if (plan.by_time && !kept.empty()) {
    if (plan.flows > 0) {
      add_theory(ledger, point, plan, kept, result);
    }
    if (!replicas.empty()) {
      std::ranges::transform(kept, std::back_inserter(result.exits.simulation.emplace().replicas),
                             [&](Index number) { return std::move(replicas[number].exits); });
    }
    detail::summarize(result.exits);
  }
  return result;
}

} // namespace

CampaignResult merge_campaign(const std::vector<path>& folders) {
  const detail::Manifest manifest = common_manifest(folders);
  const detail::Ledger ledger(manifest, folders);
  require_complete(manifest, ledger, detail::shard_count(folders));
  CampaignResult result{
      .axes = manifest.axes, .description = manifest.description, .doubled = ledger.doubled()};
  for (std::size_t point = 0; point < manifest.points.size(); ++point) {
    result.points.push_back(merge_point(ledger, point, manifest.points[point]));
  }
  return result;
}

} // namespace bbpflow
