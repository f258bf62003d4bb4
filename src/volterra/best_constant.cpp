#include "bbpflow/volterra/best_constant.hpp"

#include "core/bracket.hpp"
#include "core/minimize.hpp"
#include "core/require.hpp"
#include "volterra/mode_solver.hpp"

namespace bbpflow {
namespace {

using Solver = detail::ModeSolver<double>;

constexpr double tolerance = 1e-7;
/// Stands for the logarithm of an infinite risk or number of steps.
constexpr double hopeless = 1e3;

/// Minimises `cost` over what is not held, from step sizes whose noise floor is near `risk`.
detail::Minimum search(const VolterraProblem& problem, const HeldControl& held, double risk,
                       const std::function<double(const Control&)>& cost, Control& best) {
  detail::require(held.exponent || problem.model() != nullptr, "exponent",
                  "must be held, since coefficients of your own are for one exponent");
  const auto best_eta = [&](double exponent) -> detail::Minimum {
    if (held.eta) {
      return {*held.eta, cost({exponent, *held.eta})};
    }
    const double guess = problem.eta_for_floor(exponent, risk) / 2;
    detail::require(std::isfinite(guess), "eta", "has no best value without noise; hold it");
    const detail::Minimum found = detail::minimize_downhill(
        [&](double logarithm) { return cost({exponent, guess * std::exp(logarithm)}); }, -0.5, 100);
    return {guess * std::exp(found.place), found.value};
  };
  best.exponent = held.exponent
                      ? *held.exponent
                      : detail::minimize_between(
                            [&](double exponent) { return best_eta(exponent).value; }, 0, 1)
                            .place;
  const detail::Minimum found = best_eta(best.exponent);
  best.eta = found.place;
  return found;
}

double steps_to(const VolterraProblem& problem, const Control& control, double risk) {
  const double end = 1e40 * control.eta;
  const Policy policy(control);
  Solver solver(problem.system(), policy, {.tolerance = tolerance});
  Solver before = solver;
  while (solver.risk() > risk && solver.position() < end) {
    before = solver;
    if (!solver.advance(end)) {
      return HUGE_VAL;
    }
  }
  if (solver.risk() > risk) {
    return HUGE_VAL;
  }
  const auto excess = [&](double time) {
    if (time >= solver.position()) {
      return solver.risk() - risk;
    }
    Solver trial = before;
    trial.reach(time);
    return trial.risk() - risk;
  };
  return (before.position() < solver.position()
              ? detail::bracket_root(excess, before.position(), solver.position(), tolerance)
              : solver.position()) /
         control.eta;
}

Status reached(const detail::Minimum& found, const char* what) {
  return found.value < hopeless ? Status{} : Status{Status::Code::unresolved, what};
}

Result<BestConstant> with_indicators(const VolterraProblem& problem, BestConstant best,
                                     Status status) {
  if (status.ok()) {
    best.indicators = solve_volterra(problem, {best.steps}, {best.control}).partial().indicators();
  }
  return {std::move(best), std::move(status)};
}

} // namespace

Result<BestConstant> best_for_horizon(const VolterraProblem& problem, double steps,
                                      const HeldControl& held) {
  detail::require_between("steps", steps, 1, 1e40);
  BestConstant best{.steps = steps};
  const auto log_risk = [&](const Control& control) {
    const Policy policy(control);
    Solver solver(problem.system(), policy, {.tolerance = tolerance});
    return control.eta < problem.stability_limit(control.exponent) &&
                   solver.reach(steps * control.eta)
               ? std::log(std::max(solver.risk(), detail::least_risk))
               : hopeless;
  };
  const detail::Minimum found =
      search(problem, held, problem.initial_risk(), log_risk, best.control);
  best.risk = std::exp(found.value);
  if (found.value <= std::log(detail::least_risk)) {
    return {best,
            {Status::Code::unresolved,
             fmt::format(
                 "many controls take the risk below {}; ask for fewer steps, or for a target risk",
                 detail::least_risk)}};
  }
  return with_indicators(
      problem, best,
      reached(found, "the risk grows without bound at every control tried; reduce eta"));
}

Result<BestConstant> best_for_target(const VolterraProblem& problem, double risk,
                                     const HeldControl& held) {
  detail::require(risk >= detail::least_start && risk < problem.initial_risk(), "target_risk",
                  "must lie between {} and the initial risk, {:.6g}, but is {}",
                  detail::least_start, problem.initial_risk(), risk);
  BestConstant best{.risk = risk};
  const auto log_steps = [&](const Control& control) {
    return std::min(std::log(steps_to(problem, control, risk)), hopeless);
  };
  const detail::Minimum found = search(problem, held, risk, log_steps, best.control);
  best.steps = std::exp(found.value);
  return with_indicators(problem, best,
                         reached(found,
                                 "no control tried reaches the target within 1e40 steps; if eta is "
                                 "held, the noise floor lies above the target, so reduce it"));
}

} // namespace bbpflow
