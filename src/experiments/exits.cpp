#include "bbpflow/experiments/exits.hpp"

#include "core/resources.hpp"
#include "experiments/exit_problem.hpp"
#include "experiments/path_scan.hpp"
#include "simulate/crew.hpp"
#include "simulate/divergence_tally.hpp"
#include "simulate/trainer.hpp"

#include <algorithm>

namespace bbpflow {
namespace {

using detail::PathScan;

void collect(PathScan scan, ExitSide& side) {
  if (side.replicas.empty()) {
    side.spectra = std::move(scan.spectra);
  }
  side.replicas.push_back(std::move(scan.exits));
}

/// Follows the paths of either side. Only the first replica keeps its spectra.
class Experiment {
public:
  Experiment(const detail::ExitProblem& problem, const std::vector<double>& times, ExitRule rule,
             const std::function<void(double)>& progress)
      : problem_(problem), first_plan_{times.back(), rule, times}, plan_{times.back(), rule, {}},
        progress_(progress,
                  times.back() * static_cast<double>(problem.flows() + problem.simulations())) {
    if (problem.simulations() > 0) {
      crew_.emplace(problem.training(), problem.simulations(), problem.footprint());
    }
  }

  Status predict(ExitSide& side) {
    const auto threads = detail::plan_threads(problem_.training().threads, problem_.flows(),
                                              problem_.footprint().host);
    Status status;
    detail::for_each_replica(
        problem_.flows(), detail::Threads{threads.concurrent_replicas},
        [&](Index number) { return scan(problem_.flow(number), plan(number), progress_); },
        [&](PathScan result) {
          status = status.ok() ? result.status : status;
          collect(std::move(result), side);
        });
    side.replicas.resize(problem_.training().replicas, PathExits(side.replicas.front()));
    return status;
  }

  Status simulate(ExitSide& side) {
    detail::DivergenceTally divergences;
    detail::for_each_replica(
        problem_.simulations(), *crew_,
        [&](Index number, const detail::AnyBackend& backend) {
          return scan(replica_on(backend, problem_.state(number), problem_.training(), number),
                      plan(number), progress_);
        },
        [&](PathScan result) {
          divergences.add(result.status, result.steps);
          collect(std::move(result), side);
        });
    return divergences.status();
  }

private:
  [[nodiscard]] const detail::ScanPlan& plan(Index number) const {
    return number == 0 ? first_plan_ : plan_;
  }

  const detail::ExitProblem& problem_;
  detail::ScanPlan first_plan_;
  detail::ScanPlan plan_;
  detail::SharedProgress progress_;
  std::optional<detail::Crew> crew_;
};

} // namespace

const ExitSide& ExitComparison::either_side() const {
  if (theory) {
    return *theory;
  }
  if (simulation) {
    return *simulation;
  }
  throw ComputationFailed("the comparison has neither theory nor simulation");
}

std::string ExitComparison::disagreement() const {
  const auto off = std::ranges::find_if(ratios, [](const std::optional<Estimate>& ratio) {
    return ratio &&
           (ratio->standard_error ? std::abs(ratio->value - 1) > 0.1 + (2 * *ratio->standard_error)
                                  : std::abs(std::log2(ratio->value)) > 1);
  });
  if (off == ratios.end()) {
    return {};
  }
  return fmt::format(
      "mode {} takes {:.3g} times as long as in the flow, which is the limit of small "
      "steps and large batches; the first batch gradient has {:.2g} times as much "
      "noise as signal, in squared norm",
      off - ratios.begin() + 1, (*off)->value, noise_to_signal);
}

Result<ExitComparison> compare_weight_exits(const Start& start, const std::vector<double>& times,
                                            const ExitOptions& options,
                                            const std::function<void(double)>& progress) {
  const detail::ExitProblem problem(start, times, options);
  Experiment experiment(problem, times, options.rule, progress);
  ExitComparison result = problem.outline();
  Status status;
  if (ExitSide side; problem.flows() > 0) {
    status = experiment.predict(side);
    if (status.ok()) {
      result.theory = std::move(side);
    } else if (status.code == Status::Code::unresolved && options.simulate) {
      result.why_no_theory = std::exchange(status, {}).message;
    }
  }
  if (ExitSide side; status.ok() && options.simulate) {
    status = experiment.simulate(side);
    if (status.ok()) {
      result.simulation = std::move(side);
    }
  }
  detail::summarize(result);
  return {std::move(result), std::move(status)};
}

} // namespace bbpflow
