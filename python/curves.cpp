// Learning curves and schedules.
#include "bindings.hpp"

namespace bbpflow::python {
namespace {

using States = std::vector<FrameState>;

py::dict with_validity(py::dict result, const std::vector<Indicator>& indicators) {
  const py::dict validity;
  for (const Indicator& indicator : indicators) {
    validity[indicator.name.c_str()] = indicator.value;
  }
  result["validity"] = validity;
  result["caveat"] = warned(caveat(indicators));
  return result;
}

py::dict flow(const py::handle& start, const std::vector<double>& times,
              const SimulationOptions& training, bool keep_states, double tolerance) {
  const FrameState first = first_state(start, training);
  const FlowOptions options{plain(training).policy, training.filter, tolerance};
  States states;
  const auto keep = [&](double, const FrameState& state) {
    states.insert(states.end(), keep_states ? 1 : 0, state);
  };
  const FlowPath path = released([&](const Progress& progress) {
    return solve_flow(first, times, options, {keep, progress});
  });
  return py::dict("t"_a = column(path.points, &FlowPoint::time),
                  "risk"_a = column(path.points, &FlowPoint::risk),
                  "overlaps"_a = rows(path.points, first.modes(), &FlowPoint::overlaps),
                  "eps"_a = path.eps, "states"_a = states);
}

py::dict train(const py::handle& start, const std::vector<Index>& steps,
               const SimulationOptions& training, bool keep_states) {
  const Start from = to_start(start);
  States states;
  const auto keep = [&](Index replica, Index, double, const FrameState& state) {
    if (keep_states && replica == 0) {
      states.push_back(state);
    }
  };
  const auto points = released([&](const Progress& progress) {
                        return simulate(from, steps, training, {keep, progress});
                      }).points;
  const Index modes = std::ssize(points.front().overlaps);
  return py::dict(
      "step"_a = column(points, &CurvePoint::step), "t"_a = column(points, &CurvePoint::time),
      "risk"_a = column(points, [](const CurvePoint& point) { return point.risk.value; }),
      "risk_se"_a =
          column(points, [](const CurvePoint& point) { return or_nan(point.risk.standard_error); }),
      "overlaps"_a =
          rows(points, modes, [](const CurvePoint& point) { return values(point.overlaps); }),
      "overlaps_se"_a =
          rows(points, modes, [](const CurvePoint& point) { return errors(point.overlaps); }),
      "states"_a = states);
}

py::dict mean_field(const py::handle& start, const std::vector<Index>& steps,
                    const SimulationOptions& training, bool keep_states) {
  States states;
  const auto from = [&](const auto& first) {
    return released([&](const Progress& progress) {
      MeanFieldObservers observers{.progress = progress};
      if (keep_states) {
        observers.state = [&](Index, double, const FrameState& state) { states.push_back(state); };
      }
      return solve_mean_field(first, steps, plain(training), observers);
    });
  };
  const MeanFieldPath path = py::isinstance<SeparatedState>(start)
                                 ? from(start.cast<const SeparatedState&>())
                                 : from(first_state(start, training));
  return with_validity(
      py::dict("step"_a = column(path.points, &MeanFieldPoint::step),
               "t"_a = column(path.points, &MeanFieldPoint::time),
               "risk"_a = column(path.points, &MeanFieldPoint::risk),
               "overlaps"_a = rows(path.points, path.points.front().overlaps.size(),
                                   &MeanFieldPoint::overlaps),
               "states"_a = states),
      path.indicators());
}

VolterraProblem volterra_problem(const py::handle& start, const SimulationOptions& training) {
  const MeanFieldOptions options = plain(training);
  return py::isinstance<SeparatedState>(start)
             ? VolterraProblem(start.cast<const SeparatedState&>(), options.batch, options.eps)
             : VolterraProblem(first_state(start, training), options.batch, options.eps);
}

py::dict volterra(const py::handle& start, const std::vector<double>& steps,
                  const SimulationOptions& training, bool keep_states, double tolerance) {
  const VolterraProblem problem = volterra_problem(start, training);
  States states;
  const auto keep = [&](const VolterraPoint&, const VolterraState& state) {
    if (keep_states) {
      states.push_back(state.frame());
    }
  };
  const VolterraCurve curve = released([&](const Progress& progress) {
    return solve_volterra(problem, steps, {training.policy, Clock::steps, tolerance},
                          {keep, progress});
  });
  const auto& points = curve.points;
  return with_validity(py::dict("step"_a = column(points, &VolterraPoint::step),
                                "t"_a = column(points, &VolterraPoint::time),
                                "tau"_a = column(points, &VolterraPoint::tau),
                                "risk"_a = column(points, &VolterraPoint::risk),
                                "error"_a = column(points, &VolterraPoint::error),
                                "states"_a = states),
                       curve.indicators());
}

py::dict best_constant(const py::handle& start, const SimulationOptions& training,
                       std::optional<double> steps, std::optional<double> target_risk,
                       std::optional<double> exponent, std::optional<double> eta) {
  if (steps.has_value() == target_risk.has_value()) {
    throw InvalidInput("steps", "give either this or target_risk");
  }
  const VolterraProblem problem = volterra_problem(start, training);
  const BestConstant best = released([&](const Progress&) {
    return steps ? best_for_horizon(problem, *steps, {exponent, eta})
                 : best_for_target(problem, *target_risk, {exponent, eta});
  });
  return with_validity(py::dict("exponent"_a = best.control.exponent, "eta"_a = best.control.eta,
                                "steps"_a = best.steps, "risk"_a = best.risk),
                       best.indicators);
}

std::vector<CostTerm> cost_terms(const std::map<std::string, double>& weights) {
  std::vector<CostTerm> terms;
  terms.reserve(weights.size());
  for (const auto& [name, weight] : weights) {
    terms.push_back({named("margin", name, all_margins, margin_name), weight});
  }
  return terms;
}

py::dict control(const py::handle& start, Index steps, const SimulationOptions& training,
                 const std::string& rule, double log_risk,
                 const std::map<std::string, double>& margins,
                 const std::map<std::string, double>& contacts, double local_weight, double beta,
                 bool confirms) {
  const MeanFieldOptions options = plain(training);
  if (training.policy.schedule()) {
    throw InvalidInput("training", "has a schedule already");
  }
  const Cost cost{log_risk, 0, cost_terms(margins), cost_terms(contacts)};
  const double eta = training.policy.at(0, {}).eta;
  using Theory = decltype(ControlProblem::theory);
  const ControlProblem problem{
      py::isinstance<SeparatedState>(start) &&
              suits_volterra(start.cast<const SeparatedState&>(), options.batch, options.eps, steps,
                             eta, cost)
          ? Theory(volterra_problem(start, training))
          : MeanFieldProblem{first_state(start, training), options.batch, options.eps},
      steps, eta, cost};
  const ControlSolution solution = released([&](const Progress& progress) {
    return schedule_by_name(problem, rule, {local_weight, beta}, {.progress = progress});
  });
  const Prediction& fixed = solution.fixed.prediction;
  py::dict result(
      "schedule"_a = solution.schedule, "cost"_a = solution.prediction.cost,
      "risk"_a = solution.prediction.risk, "fixed_exponent"_a = solution.fixed.control.exponent,
      "fixed_risk"_a = fixed.risk, "gain"_a = fixed.cost - solution.prediction.cost,
      "simulated_gain"_a = NAN, "simulated_gain_se"_a = NAN,
      "caveat"_a =
          warned(solution.prediction.caveat.empty() ? fixed.caveat : solution.prediction.caveat));
  if (confirms) {
    const Confirmation trained = released(
        [&](const Progress& progress) { return confirm(problem, solution, training, progress); });
    const Estimate gain = trained.scheduled.gain_over(trained.fixed);
    result["simulated_gain"] = gain.value;
    result["simulated_gain_se"] = or_nan(gain.standard_error);
  }
  return result;
}

} // namespace

void bind_curves(py::module_& module) {
  const SimulationOptions usual;
  const std::map<std::string, double> none;
  module.def(
      "flow", flow, "start"_a, "times"_a, "training"_a = usual, py::kw_only(),
      "keep_states"_a = false, "tolerance"_a = FlowOptions{}.tolerance,
      "Risk and overlaps along the population flow. Of a RandomStart it takes the first replica.");
  module.def("simulate", train, "start"_a, "steps"_a, "training"_a = usual, py::kw_only(),
             "keep_states"_a = false,
             "Means and standard errors over replicas in training. The states kept are the first "
             "replica's.");
  module.def("mean_field", mean_field, "start"_a, "steps"_a, "training"_a = usual, py::kw_only(),
             "keep_states"_a = false,
             "The mean-field prediction of training, from any start with d >= P + k.");
  module.def("volterra", volterra, "start"_a, "steps"_a, "training"_a = usual, py::kw_only(),
             "keep_states"_a = false, "tolerance"_a = VolterraOptions{}.tolerance,
             "The Volterra prediction of the risk, from a start near the teacher with P = k.");
  module.def("best_constant", best_constant, "start"_a, "training"_a = usual, py::kw_only(),
             "steps"_a = py::none(), "target_risk"_a = py::none(), "exponent"_a = py::none(),
             "eta"_a = py::none(),
             "The exponent and eta with the least risk after steps, or the fewest steps to "
             "target_risk.\n\nEither may be held here; those of training are not used.");
  module.def("control", control, "start"_a, "steps"_a, "training"_a = usual, py::kw_only(),
             "rule"_a = "optimal", "log_risk"_a = Cost{}.log_risk, "margins"_a = none,
             "contacts"_a = none, "local_weight"_a = Energy{}.local_weight,
             "beta"_a = Energy{}.beta, "confirm"_a = false,
             "A schedule of the exponent, and its gain in cost over the best constant.\n\nmargins "
             "and contacts map 'weight', 'gradient', 'hessian' or 'capture' to a weight.\nWith "
             "confirm, both are also trained.");
}

} // namespace bbpflow::python
