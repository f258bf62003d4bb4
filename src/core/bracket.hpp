#pragma once

#include <functional>

namespace bbpflow::detail {

/// Where `function` changes sign between a and b, to `tolerance` times the larger of that place's
/// size and `least_size`. It is a place where the function was called, and it may be a jump.
double bracket_root(const std::function<double(double)>& function, double a, double b,
                    double tolerance, double least_size = 0);

} // namespace bbpflow::detail
