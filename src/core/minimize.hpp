// Minima of a function of one number, to about 1e-4 in their place.
#pragma once

#include <functional>

namespace bbpflow::detail {

struct Minimum {
  double place = 0;
  double value = 0;
};

/// The best of an even grid with both ends, refined between its neighbours.
Minimum minimize_between(const std::function<double(double)>& function, double low, double high);

/// Walks downhill from zero with growing strides, but no further than `reach`, and then refines. On
/// level ground it keeps the direction of the first stride.
Minimum minimize_downhill(const std::function<double(double)>& function, double stride,
                          double reach);

} // namespace bbpflow::detail
