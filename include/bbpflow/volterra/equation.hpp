#pragma once

#include "bbpflow/core/error.hpp"
#include "bbpflow/model/policy.hpp"

#include <functional>

namespace bbpflow {

/// q(tau) = F(tau) + eta int_0^tau K(tau - u) q(u)^((1 + a)/2) du, (4.3).
struct VolterraEquation {
  std::function<double(double tau)> forcing; ///< F > 0
  std::function<double(double tau)> kernel;  ///< K >= 0, with any integrable singularity at zero
  Control control;
};

/// On an even grid of tau.
struct GridSolution {
  Vector tau;
  Vector time; ///< the flow time t, or eta times the steps
  Vector risk;
  double error = 0; ///< the risk's largest relative one, estimated from a grid half as fine
};

/// The product trapezoidal rule, for any kernel. It is of second order where q is smooth, and its
/// cost is quadratic in the intervals, of which it takes an even number up to a million.
Result<GridSolution> solve_by_product_integration(const VolterraEquation& equation, double end,
                                                  Index intervals);

} // namespace bbpflow
