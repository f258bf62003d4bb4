#include "bbpflow/spectra/gradient.hpp"
#include "bbpflow/spectra/hessian.hpp"
#include "bbpflow/spectra/weight.hpp"
#include "bbpflow/volterra/best_constant.hpp"
#include "control/cost_meter.hpp"
#include "control/dynamics.hpp"
#include "core/minimize.hpp"
#include "model/shape.hpp"

#include <map>
#include <numeric>

namespace bbpflow {
namespace detail {

void validate(const ControlProblem& problem) {
  const Cost& cost = problem.cost;
  require_between("steps", problem.steps, 1, 1'000'000'000'000'000);
  require_between("eta", problem.eta, 1e-100, 1e80);
  require_non_negative("log_risk_weight", cost.log_risk);
  require_non_negative("risk_weight", cost.risk);
  require_positive("softness", cost.softness);
  if (const auto* volterra = std::get_if<VolterraProblem>(&problem.theory)) {
    require(volterra->model() != nullptr, "theory",
            "needs a model, whose coefficients change with a");
    require(volterra->model()->eps == 0, "eps",
            "must be zero for a sweep of the Volterra equation; the mean field takes any");
    require(cost.margins.empty() && cost.contacts.empty(), "theory",
            "the Volterra equation's modes have left the bulk already; margins and contacts need "
            "the mean field");
  }
  double total = cost.log_risk + cost.risk;
  for (const auto* terms : {&cost.margins, &cost.contacts}) {
    for (const CostTerm& term : *terms) {
      require_non_negative(terms == &cost.margins ? "margin_weight" : "contact_weight",
                           term.weight);
      require_between("mode", term.mode.value_or(0), 0, problem.teacher().modes() - 1);
      total += term.weight;
    }
  }
  require(total > 0, "cost", "has no part with a positive weight");
}

double negligible_risk(const ControlProblem& problem) {
  return 1e-28 * problem.teacher().strengths().squaredNorm();
}

double risk_cost(const ControlProblem& problem, double risk) {
  return (problem.cost.log_risk * std::log(risk + negligible_risk(problem))) +
         (problem.cost.risk * risk);
}

double risk_slope(const ControlProblem& problem, double risk) {
  return (problem.cost.log_risk / (risk + negligible_risk(problem))) + problem.cost.risk;
}

CostMeter::CostMeter(const ControlProblem& problem, Index width)
    : problem_(&problem), steps_(problem.steps),
      final_(parts(problem.cost.margins, problem.teacher().strongest(width))),
      waiting_(parts(problem.cost.contacts, problem.teacher().strongest(width))) {}

std::vector<CostMeter::Part> CostMeter::parts(const std::vector<CostTerm>& terms,
                                              const std::vector<Index>& strongest) {
  std::vector<Part> all;
  for (const CostTerm& term : terms) {
    const std::vector<Index> modes = term.mode ? std::vector{*term.mode} : strongest;
    for (const Index mode : modes) {
      all.push_back({term.margin, mode, term.weight / static_cast<double>(modes.size())});
    }
  }
  return all;
}

// The time is interpolated between two steps. Its derivatives in their margins make (6.9).
bool CostMeter::settle(Part& contact, Index step, double margin) {
  const double before = std::exchange(contact.last, margin);
  if (margin > 0 && step > 0) {
    const double rise = margin - before;
    const double weight = contact.weight / static_cast<double>(steps_);
    cost_ += weight * (static_cast<double>(step) - (margin / rise));
    slopes_.push_back({step - 1, contact.margin, contact.mode, -weight * margin / (rise * rise)});
    slopes_.push_back({step, contact.margin, contact.mode, weight * before / (rise * rise)});
  } else if (margin <= 0 && step == steps_) {
    cost_ += contact.weight * (1 - margin);
    slopes_.push_back({step, contact.margin, contact.mode, -contact.weight});
  }
  return margin > 0;
}

void CostMeter::observe(Index step, const FrameState& state) {
  std::map<Margin, Vector> known;
  const auto margin_of = [&](const Part& part) {
    if (!known.contains(part.margin)) {
      known[part.margin] = margins(part.margin, state, problem_->cost.samples);
    }
    return known[part.margin][part.mode];
  };
  std::vector<Part> still_waiting;
  for (Part& contact : waiting_) {
    if (!settle(contact, step, margin_of(contact))) {
      still_waiting.push_back(contact);
    }
  }
  waiting_ = std::move(still_waiting);
  if (step < steps_) {
    return;
  }
  risk_ = state.risk();
  cost_ += risk_cost(*problem_, risk_);
  for (const Part& part : final_) {
    const double lack = -margin_of(part) / problem_->cost.softness;
    cost_ += part.weight * problem_->cost.softness *
             (std::max(lack, 0.0) + std::log1p(std::exp(-std::abs(lack))));
    slopes_.push_back({step, part.margin, part.mode, -part.weight / (1 + std::exp(-lack))});
  }
}

} // namespace detail

namespace {

std::string spectral_caveat(const Cost& cost, const FrameState& state) {
  for (const auto* terms : {&cost.margins, &cost.contacts}) {
    for (const CostTerm& term : *terms) {
      if (term.margin == Margin::capture) {
        continue;
      }
      if (std::string why =
              theory_caveat(static_cast<MatrixKind>(term.margin), state, cost.samples);
          !why.empty()) {
        return why;
      }
    }
  }
  return {};
}

} // namespace

const char* margin_name(Margin margin) {
  return margin == Margin::capture ? "capture" : matrix_name(static_cast<MatrixKind>(margin));
}

Vector margins(Margin margin, const FrameState& state, Index samples) {
  const TheoryOptions theory{.samples = samples, .extent = TheoryOptions::Extent::margins};
  switch (margin) {
  case Margin::weight:
    return weight_spectrum(state).margins;
  case Margin::gradient:
    return gradient_spectrum(state, {theory}).value().margins;
  case Margin::hessian:
    return -hessian_spectrum(state, {theory}).value().margins;
  default:
    return 2 * state.overlaps().array() - 1;
  }
}

const Teacher& ControlProblem::teacher() const {
  const auto* volterra = std::get_if<VolterraProblem>(&theory);
  detail::require(volterra == nullptr || volterra->model() != nullptr, "theory", "has no teacher");
  return volterra != nullptr ? volterra->model()->teacher
                             : std::get<MeanFieldProblem>(theory).start.teacher();
}

Result<Prediction> predict_cost(const ControlProblem& problem, const Policy& policy) {
  detail::validate(problem);
  if (const auto* volterra = std::get_if<VolterraProblem>(&problem.theory)) {
    const auto result = solve_volterra(*volterra, {static_cast<double>(problem.steps)}, {policy});
    const double risk = result.ok() ? result.value().points[0].risk : 0;
    return {{detail::risk_cost(problem, risk), risk, result.partial().indicators(),
             caveat(result.partial().indicators())},
            result.status()};
  }
  const auto& [start, batch, eps] = std::get<MeanFieldProblem>(problem.theory);
  detail::require_between("steps", problem.steps, 1, 10'000'000);
  detail::CostMeter meter(problem, start.width());
  std::vector<Index> steps(problem.cost.contacts.empty() ? 1 : problem.steps + 1);
  std::iota(steps.begin(), steps.end(), problem.steps + 1 - std::ssize(steps));
  std::string spectral;
  const auto observe = [&](Index step, double, const FrameState& state) {
    meter.observe(step, state);
    spectral = step == problem.steps ? spectral_caveat(problem.cost, state) : "";
  };
  const auto result = solve_mean_field(start, steps, {policy, eps, batch}, {observe});
  const std::string own = caveat(result.partial().indicators());
  return {{meter.cost(), meter.risk(), result.partial().indicators(),
           own + (own.empty() || spectral.empty() ? "" : "; ") + spectral},
          result.status()};
}

bool suits_volterra(const SeparatedState& start, Index batch, double eps, Index steps, double eta,
                    const Cost& cost) {
  if (!start.is_near_teacher() || eps != 0 || !cost.margins.empty() || !cost.contacts.empty()) {
    return false;
  }
  if (steps > detail::most_mean_field_steps(start.width(), start.modes())) {
    return true;
  }
  const auto fixed = best_fixed({VolterraProblem(start, batch), steps, eta, cost});
  return fixed.ok() && fixed.value().prediction.caveat.empty();
}

Result<FixedControl> best_fixed(const ControlProblem& problem, bool with_best_eta) {
  detail::validate(problem);
  Control best;
  if (const auto* volterra = std::get_if<VolterraProblem>(&problem.theory)) {
    const auto eta = with_best_eta ? std::nullopt : std::optional(problem.eta);
    best = best_for_horizon(*volterra, static_cast<double>(problem.steps), {.eta = eta})
               .partial()
               .control;
  } else {
    const auto at_exponent = [&](double exponent) {
      const auto cost = [&](double logarithm) {
        const auto result =
            predict_cost(problem, Control{exponent, problem.eta * std::exp(logarithm)});
        return result.ok() ? result.value().cost : 1e100;
      };
      return with_best_eta ? detail::minimize_downhill(cost, -0.5, 20)
                           : detail::Minimum{0, cost(0)};
    };
    best.exponent =
        detail::minimize_between([&](double exponent) { return at_exponent(exponent).value; }, 0, 1)
            .place;
    best.eta = problem.eta * std::exp(at_exponent(best.exponent).place);
  }
  const Result<Prediction> prediction = predict_cost(problem, best);
  return {{best, prediction.partial()}, prediction.status()};
}

} // namespace bbpflow
