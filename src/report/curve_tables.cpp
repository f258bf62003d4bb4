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
    table.add(point.time, point.risk);
    for (const double overlap : point.overlaps) {
      table.add(overlap);
    }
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

} // namespace bbpflow
