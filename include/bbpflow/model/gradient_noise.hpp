// What a filter makes of a batch's gradient noise.
#pragma once

#include "bbpflow/core/matrix.hpp"

namespace bbpflow {

/// The noise N = (d B)^(-1/2) U^T diag(g) V diag(h)^(1/2), where U is B x d, V is B x P, and they
/// and g are standard normal. Its Gram matrix K = N^T N has the mean diag(h).
struct GradientNoise {
  Vector variances; ///< h
  Index dim = 0;
  Index batch = 0;

  /// The diagonal of E K (K + ridge)^(power - 1) as d and B grow, for a power in [0, 1].
  [[nodiscard]] Vector moments(double power, double ridge = 0) const;
};

} // namespace bbpflow
