#include "control/cost_meter.hpp"
#include "control/sweep.hpp"
#include "core/require.hpp"

#include <algorithm>
#include <map>

namespace bbpflow {
namespace detail {
namespace {

constexpr Index most_knots = 1000;
constexpr Index most_volterra_steps = 40'000;

double horizon(const ControlProblem& problem) {
  return problem.eta * static_cast<double>(problem.steps);
}

bool is_volterra(const ControlProblem& problem) {
  return std::holds_alternative<VolterraProblem>(problem.theory);
}

} // namespace

Sweep::Sweep(const ControlProblem& problem, std::vector<double> knots, const SweepOptions& options)
    : problem_(problem), knots_(std::move(knots)) {
  validate(problem);
  require_between("knots", this->knots(), 2, most_knots);
  require_between("substeps", options.substeps, 1, most_volterra_steps / this->knots());
  require_between("most_sweeps", options.most_sweeps, 1, 1'000'000);
  require_increasing("schedule", knots_);
  require_between("bandwidth", options.denoiser.bandwidth, 0.01, 10);
  require(knots_.front() == 0 && std::abs((knots_.back() / horizon(problem)) - 1) < 1e-9,
          "schedule", "must run from t = 0 to the horizon, {}", horizon(problem));
  require(!is_volterra(problem) || options.denoiser.source == DenoiserOptions::Source::mean_field,
          "denoiser", "the outliers need the mean field's states");
  dynamics_ = is_volterra(problem)
                  ? volterra_dynamics(problem, knots_, options.substeps, options.denoiser.bandwidth)
                  : mean_field_dynamics(problem, options.denoiser);

  if (!is_volterra(problem)) {
    const auto& [start, batch, eps] = std::get<MeanFieldProblem>(problem.theory);
    static_cast<void>(Denoiser::at(start, batch, eps, options.denoiser)); // refuses before the work
  }

  const Vector& times = dynamics_->times();
  for (const double time : knots_) {
    const Index after = (times.array() < time * (1 - 1e-12)).count();
    knot_steps_.push_back(std::min(after, dynamics_->steps() - 1));
  }
  step_shares_.resize(dynamics_->steps());
  for (Index step = 0; step < dynamics_->steps(); ++step) {
    const double time = dynamics_->sample_time(step);
    const auto after = std::upper_bound(knots_.begin(), knots_.end() - 1, time);
    step_knots_.push_back(after - knots_.begin() - 1);
    step_shares_[step] = (time - after[-1]) / (after[0] - after[-1]);
  }
}

Schedule Sweep::schedule(const Vector& exponents) const {
  return {knots_, {exponents.begin(), exponents.end()}};
}

double Sweep::forward(const Vector& exponents) {
  gradient_.resize(0);
  return dynamics_->forward([&](Index step) {
    return std::lerp(exponents[step_knots_[step]], exponents[step_knots_[step] + 1],
                     step_shares_[step]);
  });
}

Vector Sweep::backward() {
  step_gradient_ = dynamics_->backward();
  gradient_.setZero(knots());
  for (Index step = 0; step < step_gradient_.size(); ++step) {
    gradient_[step_knots_[step]] += (1 - step_shares_[step]) * step_gradient_[step];
    gradient_[step_knots_[step] + 1] += step_shares_[step] * step_gradient_[step];
  }
  return gradient_;
}

Situation Sweep::situation(Index knot) {
  const Index step = knot_steps_[knot];
  const double repeats = knots_.back() / (dynamics_->times()[step + 1] - dynamics_->times()[step]);
  return detail::situation(
      problem_.teacher(), [=, this] { return dynamics_->denoiser(step); },
      [=, this] { return dynamics_->outstanding(step); },
      [=, this](double exponent) {
        if (gradient_.size() == 0) {
          backward();
        }
        const double tilt = (gradient_[knot] / share(knot)) - (repeats * step_gradient_[step]);
        return (repeats * dynamics_->price(step, exponent)) + (tilt * exponent);
      });
}

double Sweep::share(Index knot) const {
  return (knots_[std::min(knot + 1, knots() - 1)] - knots_[std::max<Index>(knot - 1, 0)]) /
         (2 * knots_.back());
}

std::optional<Vector> Sweep::forward_under(const Rule& rule) {
  Vector exponents = Vector::Zero(knots());
  bool priced = false;
  Index reached = 0;
  dynamics_->forward([&](Index step) {
    for (; reached < knots() && knot_steps_[reached] <= step && !priced; ++reached) {
      Situation now = situation(reached);
      now.price = [&](double) {
        priced = true;
        return 0.0;
      };
      exponents.tail(knots() - reached).setConstant(rule(now));
      require_between("rule", exponents[reached], 0, 1);
    }
    return exponents[reached - 1];
  });
  return priced ? std::nullopt : std::optional(exponents);
}

namespace {

/// Runs a search from the best constant, on finer grids until the sweep's cost is the solver's.
template <class Improve>
Result<ControlSolution> solve(const ControlProblem& problem, SweepOptions options,
                              const Improve& improve) {
  const std::vector<double> knots = knot_times(problem, options.knots);
  std::optional<Sweep> sweep(std::in_place, problem, knots, options);
  const Result<FixedControl> fixed = best_fixed(problem);
  Search search{Vector::Constant(std::ssize(knots), fixed.partial().control.exponent)};
  if (!fixed.ok()) {
    return {{sweep->schedule(search.exponents)}, fixed.status()};
  }
  const auto resolves = [&](const Prediction& exact) {
    const double scale =
        problem.cost.log_risk + (problem.cost.risk * (exact.risk + negligible_risk(problem)));
    return !is_volterra(problem) ||
           std::abs(sweep->forward(search.exponents) - exact.cost) <= 0.01 * scale;
  };
  const auto refine = [&] {
    options.substeps *= 2;
    const bool fits = options.substeps * std::ssize(knots) <= most_volterra_steps;
    if (fits) {
      sweep.emplace(problem, knots, options);
    }
    return fits;
  };
  while (!resolves(fixed.value().prediction) && refine()) {
  }
  while (true) {
    improve(*sweep, options, search);
    const Schedule schedule = sweep->schedule(search.exponents);
    const Result<Prediction> exact = predict_cost(problem, {schedule, {.eta = problem.eta}});
    if (!exact.ok()) {
      return {{schedule, {}, fixed.value()}, exact.status()};
    }
    const ControlSolution solution{schedule, exact.value(), fixed.value(), search.sweeps};
    if (!search.status.ok() || resolves(exact.value())) {
      return {solution, search.status};
    }
    if (!refine()) {
      return {solution,
              {Status::Code::unresolved,
               "the sweep did not converge: its finest grid misses the risk by over 1 %"}};
    }
  }
}

/// A sweep along a given schedule, there and back.
Result<Sensitivity> there_and_back(Sweep& sweep, const Schedule& schedule) {
  require(schedule.etas().empty(), "schedule", "must set the exponent alone");
  const double value =
      sweep.forward(Eigen::Map<const Vector>(schedule.exponents().data(), sweep.knots()));
  if (!std::isfinite(value)) {
    return {{}, {Status::Code::diverged, "the schedule's path diverges; reduce eta"}};
  }
  return {{value, sweep.backward()}, {}};
}

} // namespace
} // namespace detail

std::vector<double> knot_times(const ControlProblem& problem, Index knots) {
  detail::validate(problem);
  detail::require_between("knots", knots, 2, detail::most_knots);
  const Index count = std::min(knots, 2 + (problem.steps / 4));
  const double crowding = std::clamp(std::log(static_cast<double>(problem.steps) / 30), 0.5, 20.0);
  std::vector<double> times;
  for (const double place : Vector::LinSpaced(count, -0.5, 0.5).eval()) {
    times.push_back(detail::horizon(problem) *
                    (1 + (std::tanh(crowding * place) / std::tanh(crowding / 2))) / 2);
  }
  return times;
}

Result<ControlSolution> optimal_schedule(const ControlProblem& problem,
                                         const SweepOptions& options) {
  return detail::solve(
      problem, options,
      [&](detail::Sweep& sweep, const SweepOptions& current, detail::Search& search) {
        const Vector start = search.exponents;
        minimize_cost(sweep, problem.cost, current, search);
        if (!(sweep.forward(search.exponents) <= sweep.forward(start))) {
          search.exponents = start;
        }
      });
}

Result<ControlSolution> follow_rule(const ControlProblem& problem, const Rule& rule,
                                    const SweepOptions& options) {
  detail::require(rule != nullptr, "rule", "has no function");
  return detail::solve(
      problem, options,
      [&](detail::Sweep& sweep, const SweepOptions& current, detail::Search& search) {
        if (search.sweeps == 0) {
          search.exponents = sweep.forward_under(rule).value_or(search.exponents);
        }
        settle_rule(sweep, rule, current, search);
      });
}

Result<ControlSolution> schedule_by_name(const ControlProblem& problem, const std::string& rule,
                                         const Energy& energy, const SweepOptions& options) {
  const std::map<std::string, Rule> rules{{"hard", hard_rule(energy)},
                                          {"boltzmann", boltzmann_rule(energy)},
                                          {"local", local_rule()},
                                          {"amp", amp_rule()},
                                          {"adiabatic", adiabatic_rule()}};
  if (rule == "optimal") {
    return optimal_schedule(problem, options);
  }
  if (rule == "fixed") {
    return detail::solve(
        problem, options,
        [](detail::Sweep&, const SweepOptions&, detail::Search& search) { search.sweeps = 1; });
  }
  detail::require(rules.contains(rule), "rule",
                  "must be optimal, hard, boltzmann, local, amp, adiabatic or fixed, but is '{}'",
                  rule);
  return follow_rule(problem, rules.at(rule), options);
}

Result<Sensitivity> cost_gradient(const ControlProblem& problem, const Schedule& schedule,
                                  const SweepOptions& options) {
  detail::Sweep sweep(problem, schedule.times(), options);
  return detail::there_and_back(sweep, schedule);
}

Result<Sensitivity> contact_sensitivity(ControlProblem problem, const Schedule& schedule,
                                        Margin margin, Index mode) {
  const double end = detail::horizon(problem);
  problem.cost = {
      .log_risk = 0, .contacts = {{margin, end, mode}}, .samples = problem.cost.samples};
  Result<Sensitivity> result = cost_gradient(problem, schedule);
  if (result.ok() && result.value().value >= end) {
    return {{}, {Status::Code::unresolved, "the margin does not turn positive by the horizon"}};
  }
  return result;
}

Status visit_knots(const ControlProblem& problem, const Schedule& schedule,
                   const std::function<void(Index, const Situation&)>& visit,
                   const SweepOptions& options) {
  detail::Sweep sweep(problem, schedule.times(), options);
  const Status status = detail::there_and_back(sweep, schedule).status();
  for (Index knot = 0; status.ok() && knot < sweep.knots(); ++knot) {
    visit(knot, sweep.situation(knot));
  }
  return status;
}

Result<std::vector<KnotDiagnostics>> diagnose(const ControlProblem& problem,
                                              const Schedule& schedule, const Energy& energy,
                                              const SweepOptions& options) {
  std::vector<KnotDiagnostics> knots;
  const auto read = [&](Index knot, const Situation& now) {
    const Denoiser& denoiser = now.denoiser();
    knots.push_back({denoiser.cost(schedule.exponents()[knot]), denoiser.best_exponent(),
                     denoiser.projection(), gibbs_law(now, energy)});
    const double gauge = now.price(schedule.exponents()[knot]);
    for (const double a : Vector::LinSpaced(41, 0, 1).eval()) {
      knots.back().profile.push_back({a, denoiser.signal_scale(a), denoiser.bulk_scale(a),
                                      denoiser.cost(a), now.price(a) - gauge});
    }
  };
  const Status status = visit_knots(problem, schedule, read, options);
  return {std::move(knots), status};
}

Result<Confirmation> confirm(const ControlProblem& problem, const ControlSolution& solution,
                             SimulationOptions training,
                             const std::function<void(double)>& progress) {
  training.policy = {solution.schedule, {.eta = problem.eta}};
  const Result<SimulatedCost> scheduled = simulate_cost(problem, training, progress);
  training.policy = solution.fixed.control;
  const Result<SimulatedCost> fixed = simulate_cost(problem, training, progress);
  return {{scheduled.partial(), fixed.partial()},
          scheduled.ok() ? fixed.status() : scheduled.status()};
}

} // namespace bbpflow
