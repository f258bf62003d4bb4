// Odd polynomials of a matrix, and the one Newton-Schulz iteration, which simulations and the
// LibTorch optimisers share.
#pragma once

#include "bbpflow/model/filter.hpp"
#include "core/algebra.hpp"

#include <array>
#include <span>

namespace bbpflow::detail {

/// Refuses so many rounds that they would raise the scalar's rounding to full singular values.
template <class Scalar>
void require_stable(const NewtonSchulzFilter& filter);

/// For matrices of one shape, which should not be wider than tall.
template <class Scalar>
class PolynomialFilter {
public:
  explicit PolynomialFilter(Algebra<Scalar>& algebra) : algebra_(algebra) {}

  /// out = x p(scale x^T x) + keep out, for a polynomial p of degree one or more.
  void apply(std::span<const Scalar> coefficients, Scalar scale, View<Scalar> x, Scalar keep,
             View<Scalar> out);

  /// Overwrites g. The result lies in g or in this object, and is absent if g is not finite.
  [[nodiscard]] std::optional<View<Scalar>> newton_schulz(const NewtonSchulzFilter& filter,
                                                          View<Scalar> g);

private:
  Algebra<Scalar>& algebra_;
  Buffer<Scalar> gram_;
  std::array<Buffer<Scalar>, 2> partial_sums_;
  Buffer<Scalar> iterate_;
};

} // namespace bbpflow::detail
