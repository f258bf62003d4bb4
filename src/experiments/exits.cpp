#include "bbpflow/experiments/exits.hpp"

#include "bbpflow/spectra/weight.hpp"
#include "experiments/path_scan.hpp"
#include "model/shape.hpp"
#include "simulate/divergence_tally.hpp"
#include "simulate/layout.hpp"

namespace bbpflow {
namespace {

using detail::PathScan;

/// Why the population flow does not model this training; empty if it does.
std::string why_flow_does_not_apply(const SimulationOptions& options) {
  if (options.dataset_size) {
    return "the flow assumes fresh batches, and this run reuses a data set";
  }
  if (options.momentum > 0) {
    return "the flow has no momentum";
  }
  if (options.weight_decay > 0) {
    return "the flow has no weight decay";
  }
  if (std::holds_alternative<NewtonSchulzFilter>(options.filter)) {
    return "the Newton-Schulz map has no limit at a zero gradient, so its flow is not defined";
  }
  return {};
}

void collect(PathScan scan, ExitSide& side) {
  if (side.replicas.empty()) {
    side.spectra = std::move(scan.spectra);
  }
  side.replicas.push_back(std::move(scan.exits));
}

void summarize(ExitSide& side) {
  for (Index mode = 0; mode < side.replicas.front().exit_times.size(); ++mode) {
    std::vector<double> exits;
    std::vector<double> captures;
    for (const PathExits& replica : side.replicas) {
      exits.push_back(replica.exit_times[mode]);
      captures.push_back(replica.capture_times[mode]);
    }
    side.never_exit.push_back(std::ranges::count(exits, HUGE_VAL));
    side.fell_back.push_back(std::ranges::count_if(side.replicas, [&](const PathExits& replica) {
      return !replica.crossings[mode].empty() && !replica.crossings[mode].back().outward;
    }));
    side.exit_times.push_back(median(exits));
    side.capture_times.push_back(median(captures));
  }
}

std::optional<Estimate> median_ratio(const ExitSide& simulation, const ExitSide& theory,
                                     Index mode) {
  std::vector<double> ratios;
  for (std::size_t i = 0; i < simulation.replicas.size(); ++i) {
    const double ratio =
        simulation.replicas[i].exit_times[mode] / theory.replicas[i].exit_times[mode];
    if (!std::isnan(ratio)) {
      ratios.push_back(ratio);
    }
  }
  return ratios.empty() ? std::nullopt : std::optional(median(ratios));
}

/// Runs the replicas of either side with the same starts, filter and plan.
class Experiment {
public:
  Experiment(const Start& start, const std::vector<double>& times, ExitOptions options,
             bool has_theory, const std::function<void(double)>& progress)
      : start_(start), options_(std::move(options)), first_(start.state(training().seed)),
        first_plan_{times.back(), options_.rule, times}, plan_{times.back(), options_.rule, {}},
        progress_(progress,
                  times.back() * static_cast<double>((has_theory ? flows() : 0) + simulations())) {
    auto* power = std::get_if<PowerFilter>(&options_.simulation.filter);
    if (power != nullptr) {
      power->eps = power->eps.value_or(has_theory ? default_flow_eps(first_) : 0);
      eps_ = power->eps;
    }
    bytes_ = detail::validate(first_, training()) +
             (3 * detail::state_bytes(first_.dim(), first_.width(), first_.modes()));
    const Index rank = std::min(first_.dim(), first_.width());
    detail::require_memory(
        bytes_ + (4 * detail::matrix_bytes(std::ssize(times), (first_.modes() + 8) * rank)) +
            (40 * detail::matrix_bytes(training().replicas, first_.modes())),
        "ask for fewer times or replicas");
    const double fewest_steps = plan_.end / training().policy.largest_eta().value_or(HUGE_VAL);
    detail::require(!options_.simulate || fewest_steps <= detail::most_steps, "times",
                    "reaching t = {} takes {:.3g} steps, more than the limit of {}; raise eta",
                    plan_.end, fewest_steps, detail::most_steps);
    detail::require(!options_.simulate || fewest_steps == 0 || fewest_steps >= 1, "eta",
                    "one step is longer than the whole run, which ends at t = {}", plan_.end);
  }

  [[nodiscard]] const FrameState& first() const { return first_; }
  [[nodiscard]] std::optional<double> eps() const { return eps_; }

  Status predict(ExitSide& side) {
    const FlowOptions options{.policy = training().policy,
                              .filter = training().filter,
                              .tolerance = options_.flow_tolerance};
    Status status;
    detail::for_each_replica(
        flows(), detail::plan_threads(training().threads, flows(), bytes_).concurrent_replicas,
        [&](Index number) { return scan(Flow(state(number), options), plan(number), progress_); },
        [&](PathScan result) {
          status = status.ok() ? result.status : status;
          collect(std::move(result), side);
        });
    side.replicas.resize(training().replicas, PathExits(side.replicas.front()));
    return status;
  }

  Status simulate(ExitSide& side) {
    const auto threads = detail::plan_threads(training().threads, simulations(), bytes_);
    SimulationOptions each = training();
    each.threads = threads.threads_per_replica;
    detail::DivergenceTally divergences;
    detail::for_each_replica(
        simulations(), threads.concurrent_replicas,
        [&](Index number) {
          return scan(Replica(state(number), each, number), plan(number), progress_);
        },
        [&](PathScan result) {
          divergences.add(result.status, result.steps);
          collect(std::move(result), side);
        });
    return divergences.status();
  }

private:
  [[nodiscard]] const SimulationOptions& training() const { return options_.simulation; }
  /// Replicas that share their start share one flow.
  [[nodiscard]] Index flows() const { return start_.is_random() ? training().replicas : 1; }
  [[nodiscard]] Index simulations() const { return options_.simulate ? training().replicas : 0; }
  [[nodiscard]] FrameState state(Index number) const {
    return start_.state(training().seed, number);
  }
  [[nodiscard]] const detail::ScanPlan& plan(Index number) const {
    return number == 0 ? first_plan_ : plan_;
  }

  const Start& start_;
  ExitOptions options_;
  FrameState first_;
  detail::ScanPlan first_plan_;
  detail::ScanPlan plan_;
  detail::SharedProgress progress_;
  std::optional<double> eps_;
  double bytes_ = 0;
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

Result<ExitComparison> compare_weight_exits(const Start& start, const std::vector<double>& times,
                                            const ExitOptions& options,
                                            const std::function<void(double)>& progress) {
  detail::require_increasing("times", times);
  detail::require(times.back() > 0, "times", "must end after t = 0");
  ExitComparison result{.why_no_theory = why_flow_does_not_apply(options.simulation)};
  const bool has_theory = result.why_no_theory.empty();
  detail::require(has_theory || options.simulate, "no_simulation", "leaves nothing to compute: {}",
                  result.why_no_theory);
  Experiment experiment(start, times, options, has_theory, progress);
  const FrameState& first = experiment.first();
  result.eps = experiment.eps();

  result.noise_to_signal = first.gradient_noise() / first.gradient().squaredNorm() /
                           static_cast<double>(options.simulation.batch);

  if (has_theory) {
    ExitSide side;
    Status status = experiment.predict(side);
    if (status.code == Status::Code::unresolved && options.simulate) {
      result.why_no_theory = status.message;
    } else if (!status.ok()) {
      return {std::move(result), std::move(status)};
    } else {
      summarize(result.theory.emplace(std::move(side)));
    }
    if (start.is_random() && result.eps && options.simulation.policy.constant_exponent() == 1) {
      result.large_dimension_times = first.teacher().strengths().unaryExpr([&](double strength) {
        return LargeDimensionMode(first.dim(), first.width(), strength).exit_time();
      });
    }
  }
  if (options.simulate) {
    result.engine = resolve_engine(first, options.simulation);
    ExitSide side;
    if (Status status = experiment.simulate(side); !status.ok()) {
      return {std::move(result), std::move(status)};
    }
    summarize(result.simulation.emplace(std::move(side)));
  }
  if (result.theory && result.simulation) {
    for (Index mode = 0; mode < first.modes(); ++mode) {
      result.ratios.push_back(median_ratio(*result.simulation, *result.theory, mode));
    }
  }
  return {std::move(result), {}};
}

} // namespace bbpflow
