#include "bbpflow/dynamics/flow.hpp"
#include "core/require.hpp"
#include "core/singular_system.hpp"

namespace bbpflow {

// C(t) = X C0 (I + (X^2 - I) C0)^-1 X with X = exp(4 Lambda t / P) says that the student's span is
// stretched by X along the teacher. The matrix inverted there grows singular with t, so the span
// itself is stretched, by at most e^4 at a time, and made orthonormal again.
Matrix gradient_flow_capture(const FrameState& start, double time) {
  const Vector rates = 4 * start.teacher().strengths() / static_cast<double>(start.width());
  detail::require_between("time", time, 0, 4e5 / rates.maxCoeff());
  const auto pieces = static_cast<Index>(std::ceil(rates.maxCoeff() * time / 4));
  Matrix span = detail::thin_svd(start.factor()).left;
  for (Index piece = 0; piece < pieces; ++piece) {
    const Vector stretch = (rates * time / static_cast<double>(pieces)).array().exp();
    span.topRows(start.modes()).array().colwise() *= stretch.array();
    span = detail::thin_svd(span).left;
  }
  return span.topRows(start.modes()) * span.topRows(start.modes()).transpose();
}

} // namespace bbpflow
