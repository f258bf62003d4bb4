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
  Experiment(const detail::ExitProblem& problem, const std::vector<double>& times,
             const std::function<void(double)>& progress)
      : problem_(problem), times_(times),
        progress_(progress, times.back() * static_cast<double>(problem.predictions() +
                                                               problem.simulations())) {
    if (problem.simulations() > 0 || problem.options().path == PathChoice::training) {
      crew_.emplace(problem.training(), problem.training().replicas, problem.footprint());
    }
  }

  Status predict(ExitSide& side) {
    if (problem_.options().path == PathChoice::training) {
      return follow_on_crew(false, side);
    }
    const auto threads = detail::plan_threads(problem_.training().threads, problem_.predictions(),
                                              problem_.footprint().host);
    Status status;
    detail::for_each_replica(
        problem_.predictions(), detail::Threads{threads.concurrent_replicas},
        [&](Index number) { return follow(problem_.flow(number), number, nullptr); },
        [&](PathScan result) {
          status = status.ok() ? result.status : status;
          collect(std::move(result), side);
        });
    side.replicas.resize(problem_.training().replicas, PathExits(side.replicas.front()));
    return status;
  }

  Status simulate(ExitSide& side) { return follow_on_crew(true, side); }

private:
  template <class Path>
  PathScan follow(Path path, Index number, const detail::AnyBackend* sampler) {
    return scan(std::move(path), {problem_.options(), times_.back(), number, sampler},
                std::span(times_).first(number == 0 ? times_.size() : 0), progress_);
  }

  Status follow_on_crew(bool samples, ExitSide& side) {
    detail::DivergenceTally divergences;
    detail::for_each_replica(
        problem_.training().replicas, *crew_,
        [&](Index number, const detail::AnyBackend& backend) {
          const detail::AnyBackend* sampler = samples ? &backend : nullptr;
          if (problem_.options().path == PathChoice::flow) {
            return follow(problem_.flow(number), number, sampler);
          }
          return follow(replica_on(backend, problem_.state(number), problem_.training(), number),
                        number, sampler);
        },
        [&](PathScan result) {
          divergences.add(result.status, result.steps);
          collect(std::move(result), side);
        });
    return divergences.status();
  }

  const detail::ExitProblem& problem_;
  const std::vector<double>& times_;
  detail::SharedProgress progress_;
  std::optional<detail::Crew> crew_;
};

Result<ExitComparison> compare(const detail::ExitProblem& problem, const std::vector<double>& times,
                               const std::function<void(double)>& progress) {
  const ExitOptions& options = problem.options();
  Experiment experiment(problem, times, progress);
  ExitComparison result = problem.outline();
  Status status;
  if (ExitSide side; problem.predictions() > 0) {
    status = experiment.predict(side);
    if (status.ok()) {
      result.theory = std::move(side);
    } else if (status.code == Status::Code::unresolved && options.simulate &&
               options.path == PathChoice::paired) {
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

bool ExitComparison::has_reused_probe() const {
  return simulation && !simulation->spectra.empty() && simulation->spectra.front().reuse;
}

std::string ExitComparison::ambiguity() const {
  for (Index mode = 0; theory && mode < std::ssize(theory->exit_times); ++mode) {
    const auto count = std::ranges::count_if(
        theory->replicas, [&](const PathExits& path) { return path.crossings[mode].size() > 2; });
    if (count > 0) {
      return fmt::format("mode {} is visible more than once in {} of {} predicted paths, so its "
                         "time depends on the exit rule and may "
                         "depend on the last time",
                         mode + 1, count, theory->replicas.size());
    }
  }
  return {};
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
  const double ratio = (*off)->value;
  std::string text = fmt::format("mode {} {}", off - ratios.begin() + 1,
                                 std::isnormal(ratio)
                                     ? fmt::format("takes {:.3g} times as long as predicted", ratio)
                                     : "crosses at once, or never, on one side only");
  if (noise_to_signal > 0) {
    text += fmt::format(". The flow is the limit of small steps and large batches, and the first "
                        "batch gradient has {:.2g} times as much noise as signal, in squared norm",
                        noise_to_signal);
  }
  return samples ? text + ". The spectrum's theory is that of large d and n" : text;
}

Result<ExitComparison> compare_exits(const Start& start, const std::vector<double>& times,
                                     const ExitOptions& options,
                                     const std::function<void(double)>& progress) {
  const detail::ExitProblem problem(start, times, options);
  return compare(problem, times, progress);
}

Result<std::vector<ExitComparison>>
compare_exits_of_each(const Start& start, const std::vector<double>& times,
                      const std::vector<ExitOptions>& each,
                      const std::function<void(double)>& progress) {
  std::vector<detail::ExitProblem> problems;
  problems.reserve(each.size());
  for (const ExitOptions& options : each) {
    problems.emplace_back(start, times, options);
  }
  std::vector<ExitComparison> done;
  const auto share = [&](double fraction) {
    if (progress) {
      progress((static_cast<double>(done.size()) + fraction) / static_cast<double>(each.size()));
    }
  };
  for (const detail::ExitProblem& problem : problems) {
    Result<ExitComparison> result = compare(problem, times, share);
    if (!result.ok()) {
      return {std::move(done), result.status()};
    }
    done.push_back(std::move(result).value());
  }
  return {std::move(done), {}};
}

} // namespace bbpflow
