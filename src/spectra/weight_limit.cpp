// Gradient flow stretches the student along each teacher direction, and the trace term only
// rescales it. W W^T / P is then a spiked Wishart matrix, whose outlier is known.
#include "bbpflow/spectra/weight.hpp"
#include "core/require.hpp"

namespace bbpflow {

LargeDimensionMode::LargeDimensionMode(Index dim, Index width, double strength)
    : aspect_(static_cast<double>(dim) / static_cast<double>(width)),
      rate_(8 * strength / static_cast<double>(width)) {
  detail::require_positive("dim", static_cast<double>(dim));
  detail::require_positive("width", static_cast<double>(width));
  detail::require_positive("mu", strength);
}

double LargeDimensionMode::exit_time() const {
  return std::log1p(std::sqrt(aspect_)) / rate_;
}

double LargeDimensionMode::excess(double time) const {
  detail::require_non_negative("time", time);
  return std::max(std::expm1(rate_ * time), std::sqrt(aspect_));
}

double LargeDimensionMode::root(double time) const {
  return (1 + excess(time)) * (1 + (aspect_ / excess(time)));
}

double LargeDimensionMode::residue(double time) const {
  const double ratio = aspect_ / excess(time);
  return time > exit_time() ? (1 - (ratio / excess(time))) / (1 + ratio) : 0;
}

} // namespace bbpflow
