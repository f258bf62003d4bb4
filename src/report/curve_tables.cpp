#include "report/cells.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace bbpflow {

using detail::with_modes;

detail::Names detail::with_modes(Names names, Index modes, const Names& patterns) {
  for (Index mode = 1; mode <= modes; ++mode) {
    for (const std::string& pattern : patterns) {
      names.push_back(fmt::format(fmt::runtime(pattern), mode));
    }
  }
  return names;
}

Table flow_table(const FlowPath& path, Index modes) {
  Table table(with_modes({"t", "risk"}, modes, {"r_{}"}));
  for (const FlowPoint& point : path.points) {
    table.add(point.time, point.risk, point.overlaps);
  }
  return table;
}

Table curve_table(const LearningCurve& curve, Index modes) {
  Table table(with_modes({"step", "t", "risk", "risk_se"}, modes, {"r_{}", "r_{}_se"}));
  for (const CurvePoint& point : curve.points) {
    table.add(point.step, point.time, point.risk.value, point.risk.standard_error);
    for (const Estimate& overlap : point.overlaps) {
      table.add(overlap.value, overlap.standard_error);
    }
  }
  return table;
}

Table curve_table(const MeanFieldPath& path, Index modes) {
  Table table(with_modes({"step", "t", "risk"}, modes, {"r_{}"}));
  for (const MeanFieldPoint& point : path.points) {
    table.add(point.step, point.time, point.risk, point.overlaps);
  }
  return table;
}

Table curve_table(const VolterraCurve& curve, const std::optional<VolterraEquation>& equation,
                  const std::vector<Vector>& scales) {
  detail::Names names{"step", "t", "tau", "risk"};
  if (equation) {
    names.insert(names.end(), {"forcing", "kernel"});
  }
  Table table(with_modes(names, scales.empty() ? 0 : scales.front().size(), {"chi_{}"}));
  for (std::size_t row = 0; row < curve.points.size(); ++row) {
    const VolterraPoint& point = curve.points[row];
    table.add(point.step, point.time, point.tau, point.risk);
    if (equation) {
      table.add(equation->forcing(point.tau), equation->kernel(point.tau));
    }
    if (!scales.empty()) {
      table.add(scales.at(row));
    }
  }
  return table;
}

Table schedule_table(const Schedule& schedule) {
  detail::Names names{"t"};
  std::vector columns{&schedule.times()};
  for (const auto& [name, column] :
       {std::pair{"a", &schedule.exponents()}, {"eta", &schedule.etas()}}) {
    if (!column->empty()) {
      names.emplace_back(name);
      columns.push_back(column);
    }
  }
  Table table(names);
  for (std::size_t row = 0; row < schedule.times().size(); ++row) {
    for (const auto* column : columns) {
      table.add((*column)[row]);
    }
  }
  return table;
}

Table knot_table(const Schedule& schedule, const std::vector<KnotDiagnostics>& knots) {
  Table table({"t", "a", "local_cost", "local_a", "amp_slope", "amp_misfit", "amp_blocks",
               "gibbs_mean", "gibbs_spread", "shadow_price", "affine_error"});
  for (std::size_t i = 0; i < knots.size(); ++i) {
    const auto& [local_cost, local_exponent, projection, gibbs, profile] = knots[i];
    table.add(schedule.times()[i], schedule.exponents()[i], local_cost, local_exponent,
              projection.whole.slope, projection.whole.misfit, Index{std::ssize(projection.blocks)},
              gibbs.mean, gibbs.spread, gibbs.shadow_price, gibbs.affine_error);
  }
  return table;
}

Table energy_table(const Schedule& schedule, const std::vector<KnotDiagnostics>& knots) {
  Table table({"knot", "t", "a", "signal_scale", "bulk_scale", "local_cost", "price"});
  for (Index i = 0; i < std::ssize(knots); ++i) {
    for (const EnergyPoint& point : knots[i].profile) {
      table.add(i + 1, schedule.times()[i], point.exponent, point.signal_scale, point.bulk_scale,
                point.local_cost, point.price);
    }
  }
  return table;
}

Table mode_table(const VolterraProblem& problem, const VolterraState& state) {
  Table table({"mode", "mu", "chi0", "chi"});
  const Vector scales = state.scales();
  const Index modes = problem.model() != nullptr ? scales.size() : 0;
  for (Index i = 0; i < modes; i += modes > 1000 ? 1 + (i / 100) : 1) {
    table.add(i + 1, problem.model()->teacher.strengths()[i], problem.start()[i], scales[i]);
  }
  return table;
}

Table front_table(const Teacher& teacher, const Front& front, double exponent) {
  Table table({"first", "last", "mu_first", "zeta", "beta", "risk_decay"});
  Vector ranked = teacher.strengths();
  std::ranges::sort(std::span(ranked.data(), ranked.size()), std::greater{});
  for (const auto& [window, laws, curvature, misfit] : front.blocks) {
    table.add(window.first + 1, window.end, ranked[window.first], laws.zeta, laws.beta,
              laws.has_exponents() ? std::optional(laws.risk_decay(exponent)) : std::nullopt);
  }
  return table;
}

Table coefficient_table(const ModeCoefficients& coefficients) {
  Table table({"mode", "delta", "nu"});
  for (Index mode = 0; mode < coefficients.drift.size(); ++mode) {
    table.add(mode + 1, coefficients.drift[mode], coefficients.volatility[mode]);
  }
  return table;
}

} // namespace bbpflow
