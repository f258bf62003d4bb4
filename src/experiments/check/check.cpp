#include "bbpflow/spectra/weight.hpp"
#include "core/random.hpp"
#include "experiments/check/links.hpp"
#include "model/shape.hpp"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>

namespace bbpflow {
namespace detail {

Vector observe(const FrameState& state, bool with_spectrum) {
  Vector values = Vector::Zero(1 + (3 * checked_eigenvalues));
  values[0] = state.risk();
  if (with_spectrum) {
    const Spectrum spectrum = weight_spectrum(state);
    auto table = values.tail<3 * checked_eigenvalues>().reshaped(checked_eigenvalues, 3);
    for (Index j = 0; j < std::min(checked_eigenvalues, spectrum.eigenvalues.size()); ++j) {
      table(j, 0) = spectrum.eigenvalues[j];
      table(j, 1) = spectrum.teacher_mass.col(j).sum();
      table(j, 2) = spectrum.eigenvalues[j] > spectrum.threshold ? 1 : 0;
    }
  }
  return values;
}

bool Trial::wants(Link link) const {
  return std::ranges::count(options.links, link) > 0;
}

double Trial::whitening() const {
  const Policy& policy = options.simulation.policy;
  const bool scheduled = policy.schedule() && !policy.schedule()->exponents().empty();
  return 1 - (scheduled ? std::ranges::min(policy.schedule()->exponents())
                        : policy.constant_exponent().value_or(0));
}

Policy with_eta_times(const Policy& policy, double factor) {
  const auto scaled = [factor](const Control& control) {
    return Control{control.exponent, factor * control.eta, control.filter};
  };
  if (policy.has_callback()) {
    return Policy([=](double time, const Policy::CurrentState& state) {
      return scaled(policy.at(time, state));
    });
  }
  const Control rest = scaled(policy.at(0, {}));
  if (!policy.schedule()) {
    return rest;
  }
  std::vector<double> etas = policy.schedule()->etas();
  for (double& eta : etas) {
    eta *= factor;
  }
  return {Schedule(policy.schedule()->times(), policy.schedule()->exponents(), etas), rest};
}

CheckRow judged(CheckRow row, const Comparison& comparison) {
  if (!(comparison.tolerance <= largest_tolerance)) {
    return left_out(row,
                    fmt::format("its finite-size error may pass {} %", 100 * largest_tolerance));
  }
  const double scale = comparison.scale;
  row.prediction = comparison.prediction;
  row.estimate = comparison.estimate;
  row.tolerance = comparison.tolerance * scale;
  const std::optional<double> error = comparison.estimate.standard_error;
  if (!error || comparison.replicas < 2) {
    return left_out(row, "there is no error bar; add replicas or probes", Verdict::too_noisy);
  }
  const boost::math::students_t law(static_cast<double>(comparison.replicas - 1));
  const double chance = *error * quantile(law, 0.9995);
  const double miss = std::abs(comparison.prediction - comparison.estimate.value);
  if (!(miss <= *row.tolerance + chance)) {
    return left_out(
        row,
        fmt::format("it is off by {:.3g} %, where {:.2g} % is allowed and chance gives {:.2g} %",
                    100 * miss / scale, 100 * comparison.tolerance, 100 * chance / scale),
        Verdict::disagrees);
  }
  if (chance > std::max(*row.tolerance, 0.1 * scale)) {
    return left_out(
        row,
        fmt::format("chance alone gives {:.3g} %; add replicas or probes", 100 * chance / scale),
        Verdict::too_noisy);
  }
  return left_out(row, "", Verdict::agrees);
}

CheckRow left_out(CheckRow row, std::string reason, Verdict verdict) {
  row.verdict = verdict;
  row.reason = std::move(reason);
  return row;
}

} // namespace detail

namespace {

std::vector<Index> steps_to_compare(std::vector<Index> steps) {
  detail::require_increasing("steps", steps);
  const Index last = steps.back();
  detail::require_between("steps", last, 1, detail::most_steps);
  std::erase(steps, 0);
  if (steps.size() == 1) {
    const Index count = std::min<Index>(10, last);
    steps.resize(count);
    for (Index i = 0; i < count; ++i) {
      steps[i] = last * (i + 1) / count;
    }
  }
  return steps;
}

void validate(const CheckOptions& options, Index reports) {
  detail::require(!options.links.empty(), "links", "needs at least one");
  detail::require_between("probes", options.probes, 1, 100'000);
  detail::require_between("samples", options.samples, 0, detail::most_steps);
  detail::require_between("theory_eta_factor", options.theory_eta_factor, 0.1, 10);
  detail::require_between("replicas", options.simulation.replicas, 1, detail::most_replicas);
  detail::require_memory(64 * detail::matrix_bytes(reports, options.simulation.replicas),
                         "ask for fewer steps or replicas");
}

} // namespace

const char* link_name(Link link) {
  return std::array{"flow", "meanfield", "volterra", "weight", "gradient", "hessian", "exits"}.at(
      static_cast<std::size_t>(link));
}

const char* verdict_name(Verdict verdict) {
  return std::array{"not run", "theory does not apply", "agrees", "too noisy", "disagrees"}.at(
      static_cast<std::size_t>(verdict));
}

Verdict CheckReport::verdict(std::optional<Link> link) const {
  Verdict worst = Verdict::not_run;
  for (const CheckRow& row : rows) {
    worst = link.value_or(row.link) == row.link ? std::max(worst, row.verdict) : worst;
  }
  return worst;
}

Result<CheckReport> check(const Start& start, const std::vector<Index>& steps,
                          const CheckOptions& options,
                          const std::function<void(double)>& progress) {
  CheckOptions resolved = options;
  SimulationOptions& training = resolved.simulation;
  detail::Trial trial{.start = start,
                      .options = resolved,
                      .steps = steps_to_compare(steps),
                      .why_no_theory = why_flow_does_not_apply(training),
                      .middle = start.state(training.seed)};
  const Index reports = std::ssize(trial.steps);
  validate(options, reports);
  trial.theory_policy = detail::with_eta_times(training.policy, options.theory_eta_factor);
  CheckReport report;
  if (auto* power = std::get_if<PowerFilter>(&training.filter)) {
    report.eps = power->eps =
        power->eps.value_or(trial.why_no_theory.empty() ? default_flow_eps(trial.middle) : 0);
  }
  const auto stage = [&](double done) {
    if (progress) {
      progress(done / 5);
    }
  };

  trial.simulated.assign(training.replicas, Matrix(1 + (3 * detail::checked_eigenvalues), reports));
  const auto record = [&](Index replica, Index step, double, const FrameState& state) {
    const Index column = std::ranges::lower_bound(trial.steps, step) - trial.steps.begin();
    trial.simulated[replica].col(column) = detail::observe(state, trial.wants(Link::weight));
    if (replica == 0 && column == (reports - 1) / 2) {
      trial.middle = state;
    }
  };
  const Result<LearningCurve> curve = simulate(start, trial.steps, training, {record, stage});
  report.curve = curve.partial();
  if (!curve.ok()) {
    return {std::move(report), curve.status()};
  }

  const auto add = [&](const std::vector<CheckRow>& rows, double done) {
    std::ranges::copy_if(rows, std::back_inserter(report.rows),
                         [&](const CheckRow& row) { return trial.wants(row.link); });
    stage(done);
  };
  add(detail::check_curves(trial), 2);
  add(detail::check_probed_spectrum(trial, Link::gradient), 3);
  add(detail::check_probed_spectrum(trial, Link::hessian), 4);
  add(detail::check_exits(trial, report.curve.points.back().time), 5);
  return {std::move(report), {}};
}

} // namespace bbpflow
