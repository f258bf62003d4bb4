#include "core/bracket.hpp"

#include "bbpflow/core/error.hpp"

#include <boost/math/tools/toms748_solve.hpp>

#include <map>

namespace bbpflow::detail {

double bracket_root(const std::function<double(double)>& function, double a, double b,
                    double tolerance, double least_size) {
  std::map<double, double> seen;
  const auto watched = [&](double x) { return seen[x] = function(x); };
  const double low = std::min(a, b);
  const double high = std::max(a, b);
  const double at_low = watched(low);
  if (at_low == 0) {
    return low;
  }
  const double at_high = watched(high);
  if (at_high != 0 && (at_low > 0) == (at_high > 0)) {
    throw ComputationFailed("a root's bracket has no change of sign");
  }
  std::uintmax_t evaluations = 500;
  const auto [left, right] = boost::math::tools::toms748_solve(
      watched, low, high, at_low, at_high,
      [&](double x, double y) { return y - x <= tolerance * std::max({-x, y, least_size}); },
      evaluations);
  return std::abs(seen[left]) <= std::abs(seen[right]) ? left : right;
}

} // namespace bbpflow::detail
