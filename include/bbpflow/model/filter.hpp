#pragma once

#include "bbpflow/core/matrix.hpp"

#include <functional>
#include <optional>
#include <variant>

namespace bbpflow {

/// Muon-a: s -> s (s^2 + eps^2)^((a - 1)/2), with a from the policy (4.2). a = 1 is plain descent.
struct PowerFilter {
  /// Unset, it is zero in a simulation and default_flow_eps() wherever a flow is involved.
  std::optional<double> eps;
};

/// Muon as practised: X = G / |G|_F, then rounds of s -> linear s + cubic s^3 + quintic s^5.
struct NewtonSchulzFilter {
  int iterations = 5;
  double linear = 3.4445;
  double cubic = -4.7750;
  double quintic = 2.0315;
};

/// A map of each positive singular value. It may be called from several threads at once.
struct CustomFilter {
  std::function<double(double value, double exponent)> map;
};

/// A function of a matrix's singular values that keeps its singular vectors.
using Filter = std::variant<PowerFilter, NewtonSchulzFilter, CustomFilter>;

/// U f(S) V^T for G = U S V^T. Power and custom filters map singular values below
/// 16 u |G|_F to zero, where u is the machine epsilon of the precision.
[[nodiscard]] Matrix apply_filter(const Filter& filter, const MatrixRef& matrix, double exponent,
                                  Precision precision = Precision::float64);

} // namespace bbpflow
