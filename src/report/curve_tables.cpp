#include "report/cells.hpp"

#include <fmt/core.h>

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

Table coefficient_table(const ModeCoefficients& coefficients) {
  Table table({"mode", "delta", "nu"});
  for (Index mode = 0; mode < coefficients.drift.size(); ++mode) {
    table.add(mode + 1, coefficients.drift[mode], coefficients.volatility[mode]);
  }
  return table;
}

} // namespace bbpflow
