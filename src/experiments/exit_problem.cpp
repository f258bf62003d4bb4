#include "experiments/exit_problem.hpp"

#include "bbpflow/spectra/weight.hpp"
#include "experiments/sampling.hpp"
#include "experiments/watch.hpp"
#include "model/shape.hpp"

#include <algorithm>

namespace bbpflow {

std::string why_flow_does_not_apply(const SimulationOptions& options) {
  if (options.dataset_size) {
    return "the theory assumes fresh batches, and this run reuses a data set";
  }
  if (options.momentum > 0) {
    return "the theory has no momentum";
  }
  if (options.weight_decay > 0) {
    return "the theory has no weight decay";
  }
  if (options.promo) {
    return "the theory filters every step, and ProMO only some";
  }
  if (options.sam_radius > 0) {
    return "the theory has no SAM step";
  }
  if (std::holds_alternative<NewtonSchulzFilter>(options.filter)) {
    return "the Newton-Schulz map has no limit at a zero gradient, so its flow is not defined";
  }
  return {};
}

} // namespace bbpflow

namespace bbpflow::detail {
namespace {

std::string why_no_theory(const ExitOptions& options) {
  const bool has_probe = options.matrix != MatrixKind::weight;
  if (has_probe && options.probe == ProbeRule::reused) {
    return "the theory assumes a sample that is independent of the weights, and this one trained "
           "them";
  }
  const std::string why = why_flow_does_not_apply(options.simulation);
  require(options.path != PathChoice::flow || why.empty(), "path", "{}", why);
  if (why.empty() || options.path == PathChoice::training) {
    return {};
  }
  return has_probe ? why + "; --path training predicts along the simulation's own states" : why;
}

void summarize_side(ExitSide& side, bool outward) {
  for (Index mode = 0; mode < side.replicas.front().exit_times.size(); ++mode) {
    std::vector<double> exits;
    std::vector<double> captures;
    for (const PathExits& replica : side.replicas) {
      exits.push_back(replica.exit_times[mode]);
      captures.push_back(replica.capture_times[mode]);
    }
    side.never_exit.push_back(std::ranges::count(exits, HUGE_VAL));
    side.fell_back.push_back(std::ranges::count_if(side.replicas, [&](const PathExits& replica) {
      return std::isfinite(replica.exit_times[mode]) && !replica.crossings[mode].empty() &&
             replica.crossings[mode].back().outward != outward;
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

} // namespace

ExitProblem::ExitProblem(Start start, const std::vector<double>& times, ExitOptions options)
    : start_(std::move(start)), options_(std::move(options)),
      outline_{.matrix = options_.matrix, .why_no_theory = why_no_theory(options_)} {
  require_increasing("times", times);
  const double end = times.back();
  require(end > 0, "times", "must end after t = 0");
  const bool has_theory = outline_.why_no_theory.empty();
  require(has_theory || options_.simulate, "no_simulation", "leaves nothing to compute: {}",
          outline_.why_no_theory);

  const bool has_flow = has_theory && options_.path != PathChoice::training;
  const FrameState first = state(0);
  if (auto* power = std::get_if<PowerFilter>(&options_.simulation.filter)) {
    power->eps = power->eps.value_or(has_flow ? default_flow_eps(first) : 0);
    outline_.eps = power->eps;
  }
  footprint_ = validate(first, training());
  footprint_.host += 3 * state_bytes(first.dim(), first.width(), first.modes());
  const Index rank = std::min(first.dim(), first.width());
  require_memory(footprint_.host +
                     (4 * matrix_bytes(std::ssize(times), (first.modes() + 8) * rank)) +
                     (40 * matrix_bytes(training().replicas, first.modes())),
                 "ask for fewer times or replicas");
  if (has_flow) {
    static_cast<void>(flow(0)); // checks its options
  }
  if (options_.path == PathChoice::training ||
      (options_.simulate && options_.path == PathChoice::paired)) {
    check_training(first, end);
  }
  if (options_.matrix != MatrixKind::weight) {
    resolve_probe(first);
  }

  if (options_.path == PathChoice::paired) {
    outline_.noise_to_signal = first.gradient_noise() / first.gradient().squaredNorm() /
                               static_cast<double>(training().batch);
  }
  if (has_flow && options_.matrix == MatrixKind::weight && start_.is_random() && outline_.eps &&
      training().policy.constant_exponent() == 1) {
    outline_.large_dimension_times = first.teacher().strengths().unaryExpr([&](double strength) {
      return LargeDimensionMode(first.dim(), first.width(), strength).exit_time();
    });
  }
}

void ExitProblem::check_training(const FrameState& first, double end) {
  const double fewest_steps = end / training().policy.largest_eta().value_or(HUGE_VAL);
  require(fewest_steps <= most_steps, "times",
          "reaching t = {} takes {:.3g} steps, more than the limit of {}; raise eta", end,
          fewest_steps, most_steps);
  require(fewest_steps == 0 || fewest_steps >= 1, "eta",
          "one step is longer than the whole run, which ends at t = {}", end);
  outline_.engine = resolve_engine(first, training());
}

void ExitProblem::resolve_probe(const FrameState& first) {
  if (options_.probe == ProbeRule::reused) {
    const std::optional<Index> size = training().dataset_size;
    require(size && options_.path != PathChoice::flow, "probe",
            "can be reused only from training on a data set; set --dataset-size");
    require(options_.samples == 0 || options_.samples == size, "samples",
            "a reused probe is the whole data set of {}", *size);
    options_.samples = *size;
  }
  outline_.samples = options_.samples = sample_count(options_.samples, first.dim());
  outline_.caveat = theory_caveat(options_.matrix, first, options_.samples);
  if (options_.simulate) {
    const Footprint probe = probe_footprint(options_.matrix, first, first_probe(options_, 0));
    footprint_ = {footprint_.backend + probe.backend, footprint_.host + probe.host};
  }
}

Index ExitProblem::predictions() const {
  const bool shared = !start_.is_random() && options_.path != PathChoice::training;
  return !outline_.why_no_theory.empty() ? 0 : shared ? 1 : training().replicas;
}

FrameState ExitProblem::state(Index replica) const {
  return start_.state(training().seed, replica);
}

Flow ExitProblem::flow(Index replica) const {
  return {state(replica),
          {.policy = training().policy,
           .filter = training().filter,
           .tolerance = options_.flow_tolerance}};
}

void summarize(ExitComparison& comparison) {
  for (auto* side : {&comparison.theory, &comparison.simulation}) {
    if (*side) {
      summarize_side(**side, comparison.matrix != MatrixKind::hessian);
    }
  }
  if (comparison.theory && comparison.simulation) {
    for (Index mode = 0; mode < std::ssize(comparison.theory->exit_times); ++mode) {
      comparison.ratios.push_back(median_ratio(*comparison.simulation, *comparison.theory, mode));
    }
  }
}

} // namespace bbpflow::detail
