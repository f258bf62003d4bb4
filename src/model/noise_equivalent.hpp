// The deterministic equivalent of the gradient noise. With n = sum_i h_i / (h_i + lambda),
//   <K / (K + s)>_i = h_i / (h_i + lambda)  at  s = lambda (n/B)(1 - n/d) / x,
// where x solves E[x g^2 / (1 + x g^2)] = n/B.
#pragma once

#include "bbpflow/model/gradient_noise.hpp"

namespace bbpflow::detail {

inline constexpr Index most_batch = 1'000'000'000'000'000;

void require_batch(Index batch);

class NoiseEquivalent {
public:
  /// Each positive variance stands for its count of modes, as the nodes of a compression do.
  NoiseEquivalent(const Vector& variances, const Vector& counts, Index dim, Index batch);

  /// <K (K + ridge)^(power - 1)>_j / h_j. Calls that share a ridge share most of the work.
  [[nodiscard]] Vector gains(double power, double ridge);

private:
  using Array = Eigen::ArrayXd;

  /// s at lambda_0 + offsets.
  [[nodiscard]] Array shifts(const Array& offsets) const;
  void prepare(double ridge);

  double unit_;
  Array variances_; ///< in that unit, like all below
  Array masses_;    ///< each times the number of modes that it stands for
  double dim_;
  double batch_;
  double rank_;
  double origin_ = 0; ///< lambda_0, at which s is zero

  double ridge_ = -1;
  double start_ = 0; ///< the lambda at which s is that ridge
  double last_offset_ = 0;
  Array log_excess_; ///< of s - ridge, at the points of the quadrature
  Matrix kernel_;    ///< (lambda - start) / (h + lambda)^2, a column for each point
};

/// The factors by which a power filter scales each direction's mean and mean square.
struct FilterGains {
  Vector mean;   ///< <K phi(K)>_i / h_i
  Vector square; ///< <K phi(K)^2>_i / h_i
};

/// They are zero where the variance is.
[[nodiscard]] FilterGains filter_gains(const GradientNoise& noise, double exponent, double ridge);

} // namespace bbpflow::detail
