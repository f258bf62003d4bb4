#include "core/minimize.hpp"

#include <boost/math/tools/minima.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace bbpflow::detail {
namespace {

Minimum refine(const std::function<double(double)>& function, Minimum best, double a, double b) {
  constexpr int bits = 13;
  const auto [offset, value] = boost::math::tools::brent_find_minima(
      [&](double x) { return function(best.place + x); }, std::min(a, b) - best.place,
      std::max(a, b) - best.place, bits);
  return value < best.value - (1e-12 * std::abs(best.value)) ? Minimum{best.place + offset, value}
                                                             : best;
}

} // namespace

Minimum minimize_between(const std::function<double(double)>& function, double low, double high) {
  constexpr int intervals = 8;
  Minimum best{low, function(low)};
  for (int point = 1; point <= intervals; ++point) {
    const double place = std::lerp(low, high, point / double{intervals});
    if (const double value = function(place); value < best.value) {
      best = {place, value};
    }
  }
  const double spacing = (high - low) / intervals;
  return refine(function, best, std::max(low, best.place - spacing),
                std::min(high, best.place + spacing));
}

Minimum minimize_downhill(const std::function<double(double)>& function, double stride,
                          double reach) {
  Minimum behind{0, function(0)};
  Minimum best{stride, function(stride)};
  if (best.value > behind.value) {
    std::swap(behind, best);
  }
  while (true) {
    const double place = best.place + (1.5 * (best.place - behind.place));
    if (std::abs(place) > reach) {
      return best;
    }
    const Minimum ahead{place, function(place)};
    if (ahead.value > best.value) {
      return refine(function, best, behind.place, ahead.place);
    }
    behind = std::exchange(best, ahead);
  }
}

} // namespace bbpflow::detail
