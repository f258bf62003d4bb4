// The best constant exponent and step size, by the Volterra equation.
#pragma once

#include "bbpflow/volterra/solve.hpp"

#include <optional>

namespace bbpflow {

/// What the search keeps fixed. With coefficients of your own, that must include the exponent.
struct HeldControl {
  std::optional<double> exponent;
  std::optional<double> eta;
};

struct BestConstant {
  Control control;
  double steps = 0;
  double risk = 0;
  std::vector<Indicator> indicators; ///< of the curve that leads there
};

/// The least risk after so many steps.
Result<BestConstant> best_for_horizon(const VolterraProblem& problem, double steps,
                                      const HeldControl& held = {});

/// The fewest steps to this risk.
Result<BestConstant> best_for_target(const VolterraProblem& problem, double risk,
                                     const HeldControl& held = {});

} // namespace bbpflow
