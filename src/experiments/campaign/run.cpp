#include "core/resources.hpp"
#include "experiments/campaign/store.hpp"
#include "experiments/exit_problem.hpp"
#include "experiments/path_scan.hpp"
#include "model/shape.hpp"
#include "simulate/crew.hpp"

#include <chrono>

namespace bbpflow {
namespace {

using detail::PathId;
using detail::require;
using detail::Side;

/// A point that has passed its checks.
struct Prepared {
  std::optional<detail::ExitProblem> exits; ///< with times
  SimulationOptions training;
  detail::Footprint footprint;
};

Prepared prepare(const CampaignPoint& point, detail::PointPlan& plan) {
  require(point.steps.empty() != point.times.empty(), "campaign",
          "needs either times, for exit times and curves, or steps, for curves alone");
  identify(point, plan);
  const SimulationOptions& options = point.options.simulation;
  plan.replicas = options.replicas;
  plan.by_time = !point.times.empty();
  if (plan.by_time) {
    require(point.options.path == PathChoice::paired, "path",
            "a campaign pairs flows with training");
    const detail::ExitProblem problem(point.start, point.times, point.options);
    plan.flows = problem.predictions();
    plan.simulations = problem.simulations();
    plan.reports = point.times;
    plan.outline = problem.outline();
    return {problem, problem.training(), problem.footprint()};
  }
  require(point.options.simulate, "no_simulation", "leaves nothing to compute at steps; use times");
  const FrameState first = point.start.state(options.seed);
  const detail::Footprint footprint = detail::validate(first, options);
  detail::require_steps(point.steps, options);
  plan.simulations = options.replicas;
  plan.reports.assign(point.steps.begin(), point.steps.end());
  plan.outline.engine = resolve_engine(first, options);
  if (const auto* power = std::get_if<PowerFilter>(&options.filter)) {
    plan.outline.eps = power->eps.value_or(0);
  }
  return {std::nullopt, options, footprint};
}

class Runner {
public:
  Runner(const Campaign& campaign, const CampaignOptions& options)
      : campaign_(campaign), options_(options),
        manifest_{.axes = campaign.axes, .description = campaign.description} {
    require(!campaign.points.empty(), "campaign", "has no points");
    detail::require_between("shard", options.share.count, 1, 1'000'000'000);
    detail::require_between("shard", options.share.number, 0, options.share.count - 1);
    detail::require_non_negative("checkpoint_seconds", options.checkpoint_seconds);
    std::map<std::string, std::size_t> numbers;
    double bytes = 0;
    for (const CampaignPoint& point : campaign.points) {
      const detail::PointPlan& plan = add(point);
      const auto [same, is_new] = numbers.emplace(plan.key, points_.size());
      require(is_new, "campaign",
              "the points {} and {} would repeat the same paths; keep one, change its seed, or "
              "move an axis that does not apply there into a [[case]]",
              same->second, points_.size());
      // The merge holds one point's curves, and every point's exit times.
      const Index modes = point.start.state(0).modes();
      bytes += detail::matrix_bytes(plan.replicas, plan.by_time ? 40 * (modes + 1) : 10);
      detail::require_memory(
          bytes + detail::matrix_bytes(plan.replicas, std::ssize(plan.reports) * (modes + 16)),
          "ask for fewer replicas, points or reports");
    }
  }

  CampaignWork run(const std::filesystem::path& folder) {
    store_.emplace(folder, manifest_, options_.share, options_.overwrite);
    const auto [flows, simulations] = missing(detail::Ledger(manifest_, {folder}));
    work_.computed = std::ssize(flows) + std::ssize(simulations);
    progress_.emplace(options_.progress, static_cast<double>(work_.computed));
    for_each_stretch(flows, [&](std::span<const PathId> ids, detail::Footprint each) {
      const int threads = points_[ids.front().point].training.threads;
      const auto plan = detail::plan_threads(threads, std::ssize(ids), each.host);
      detail::for_each_job(std::ssize(ids), detail::Threads{plan.concurrent_replicas},
                           [&](Index job) { predict(ids[job]); });
    });
    for_each_stretch(simulations, [&](std::span<const PathId> ids, detail::Footprint each) {
      detail::for_each_job(
          std::ssize(ids), detail::Crew(points_[ids.front().point].training, std::ssize(ids), each),
          [&](Index job, const detail::AnyBackend& backend) { train(ids[job], backend); });
    });
    store_->sync();
    work_.resumed = resumed_;
    work_.damaged_checkpoints = damaged_checkpoints_;
    return work_;
  }

private:
  using Clock = std::chrono::steady_clock;

  const detail::PointPlan& add(const CampaignPoint& point) {
    try {
      require(point.labels.size() == campaign_.axes.size(), "labels", "must be one for each axis");
      const Prepared& prepared =
          points_.emplace_back(prepare(point, manifest_.points.emplace_back()));
      if (point.options.simulate) { // an absent or small GPU is refused before any work
        static_cast<void>(detail::Crew(prepared.training, 1, prepared.footprint));
      }
      return manifest_.points.back();
    } catch (const InvalidInput& error) {
      if (error.subject() == "device") {
        throw;
      }
      throw InvalidInput(error.subject(),
                         error.problem() + point_suffix(campaign_.axes, point.labels));
    }
  }

  /// This share's flows and simulations that have no record.
  std::array<std::vector<PathId>, 2> missing(const detail::Ledger& ledger) {
    std::array<std::vector<PathId>, 2> ids;
    detail::for_each_path(manifest_, [&](const PathId& id, Index position) {
      if (position % options_.share.count != options_.share.number) {
        return;
      }
      if (!ledger.has(id)) {
        ids[static_cast<int>(id.side)].push_back(id);
        return;
      }
      ++work_.found_done;
      if (store_->found_checkpoint(id)) {
        store_->remove_checkpoint(id);
      }
    });
    return ids;
  }

  /// Cuts the paths into stretches that one crew can serve. A GPU batches points of one size.
  template <class Work>
  void for_each_stretch(std::span<const PathId> ids, const Work& work) const {
    const auto kind = [&](const PathId& id) {
      const SimulationOptions& options = points_[id.point].training;
      const bool batched = id.side == Side::simulation && options.device == Device::cuda;
      return std::tuple(options.precision, options.threads, batched,
                        batched ? points_[id.point].footprint.backend : 0);
    };
    while (!ids.empty()) {
      detail::Footprint largest;
      std::size_t count = 0;
      for (; count < ids.size() && kind(ids[count]) == kind(ids.front()); ++count) {
        const detail::Footprint each = points_[ids[count].point].footprint;
        largest = {std::max(largest.backend, each.backend), std::max(largest.host, each.host)};
      }
      work(ids.first(count), largest);
      ids = ids.subspan(count);
    }
  }

  [[nodiscard]] detail::Watch watch_of(const PathId& id, const detail::AnyBackend* sampler) const {
    const auto& exits = points_[id.point].exits;
    return {exits ? exits->options() : campaign_.points[id.point].options,
            manifest_.points[id.point].reports.back(), id.replica, sampler};
  }

  void predict(const PathId& id) {
    detail::SharedProgress unreported({}, 0);
    const auto path =
        scan(points_[id.point].exits->flow(id.replica), watch_of(id, nullptr), {}, unreported);
    store_->save(id, {.exits = path.exits, .status = path.status}, false);
    progress_->add(1);
  }

  /// Where the path stood at its last checkpoint, or its start.
  detail::Checkpoint resume(const PathId& id, Replica& replica) {
    const auto bytes = store_->found_checkpoint(id) ? store_->read_checkpoint(id) : std::nullopt;
    const auto checkpoint = bytes ? detail::parse_checkpoint(*bytes) : std::nullopt;
    if (checkpoint && replica.restore(checkpoint->replica)) {
      ++resumed_;
      return {.curve = checkpoint->curve, .watch = checkpoint->watch};
    }
    damaged_checkpoints_ += bytes ? 1 : 0;
    return {};
  }

  void train(const PathId& id, const detail::AnyBackend& backend) {
    const detail::PointPlan& plan = manifest_.points[id.point];
    const SimulationOptions& training = points_[id.point].training;
    const FrameState start = campaign_.points[id.point].start.state(training.seed, id.replica);
    Replica replica = replica_on(backend, start, training, id.replica);
    auto [unused, curve, memory] = resume(id, replica);
    detail::Watch watch = watch_of(id, &backend);
    watch.memory() = memory;
    Status status;
    const auto clock = [&] {
      return plan.by_time ? replica.time() : static_cast<double>(replica.steps());
    };

    bool has_checkpoint = store_->found_checkpoint(id);
    double done = 0;
    std::optional<Clock::time_point> timer;
    do {
      // It restarts a step after a checkpoint, when the rest of a GPU's batch has saved as well.
      timer = timer.value_or(Clock::now());
      if (std::chrono::duration<double>(Clock::now() - *timer).count() >=
          options_.checkpoint_seconds) {
        store_->save(id, {replica.snapshot(), curve, watch.memory()});
        has_checkpoint = true;
        timer.reset();
      }
      try {
        if (plan.by_time) {
          watch.follow(replica);
        }
      } catch (const detail::SpectrumFailure& failure) {
        status = failure.status(replica.time());
        break;
      }
      report(replica, plan.reports, clock(), curve);
      const double fraction = std::min(1.0, clock() / plan.reports.back());
      progress_->add(fraction - std::exchange(done, fraction));
    } while (curve.size() < plan.reports.size() && replica.step());

    store_->save(id,
                 {curve, watch.exits(), status.ok() ? replica.status() : status, replica.steps()},
                 has_checkpoint);
    progress_->add(1 - done);
  }

  /// Adds a row for each report that the clock has newly reached.
  static void report(const Replica& replica, const std::vector<double>& reports, double clock,
                     std::vector<Vector>& curve) {
    const auto reached = std::ranges::partition_point(
        reports, [&](double report) { return detail::has_reached(clock, report); });
    if (const std::size_t rows = reached - reports.begin(); rows > curve.size()) {
      const FrameState state = replica.state();
      Vector row(3 + state.modes());
      row << static_cast<double>(replica.steps()), replica.time(), state.risk(), state.overlaps();
      curve.resize(rows, row);
    }
  }

  const Campaign& campaign_;
  const CampaignOptions& options_;
  detail::Manifest manifest_;
  std::vector<Prepared> points_;
  std::optional<detail::Store> store_;
  std::optional<detail::SharedProgress> progress_;
  CampaignWork work_;
  std::atomic<Index> resumed_ = 0;
  std::atomic<Index> damaged_checkpoints_ = 0;
};

} // namespace

std::string point_suffix(const std::vector<std::string>& axes,
                         const std::vector<std::string>& labels) {
  std::string text;
  for (std::size_t i = 0; i < std::min(axes.size(), labels.size()); ++i) {
    if (!labels[i].empty()) {
      text += fmt::format("{}{} = {}", text.empty() ? " (at " : ", ", axes[i], labels[i]);
    }
  }
  return text.empty() ? text : text + ')';
}

CampaignWork run_campaign(const Campaign& campaign, const std::filesystem::path& folder,
                          const CampaignOptions& options) {
  return Runner(campaign, options).run(folder);
}

bool holds_campaign(const std::filesystem::path& folder) {
  return exists(detail::manifest_file(folder));
}

} // namespace bbpflow
