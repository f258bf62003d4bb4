// Polynomial interpolation at the zeros of a Chebyshev polynomial on [-1, 1].
#pragma once

#include "bbpflow/core/matrix.hpp"

#include <numbers>

namespace bbpflow::detail {

/// The angles whose cosines are those points.
inline Vector chebyshev_angles(Index count) {
  return std::numbers::pi / static_cast<double>(count) *
         Vector::LinSpaced(count, 0.5, static_cast<double>(count) - 0.5);
}

/// From values at the points to the coefficients of T_0, T_1, ...
inline Matrix chebyshev_transform(Index count) {
  const Vector degrees = Vector::LinSpaced(count, 0, static_cast<double>(count - 1));
  Matrix transform = (degrees * chebyshev_angles(count).transpose()).array().cos();
  transform.row(0) /= 2;
  return transform * 2 / count;
}

/// The sum of coefficients_m T_m(x), for a number or a fixed-size array of them (Clenshaw).
template <class Points, class Coefficients>
Points chebyshev_sum(const Coefficients& coefficients, const Points& x) {
  Points last = 0 * x;
  Points before = last;
  for (Index degree = coefficients.size() - 1; degree > 0; --degree) {
    const Points next = (2 * x * last) - before + coefficients[degree];
    before = last;
    last = next;
  }
  return (x * last) - before + coefficients[0];
}

} // namespace bbpflow::detail
