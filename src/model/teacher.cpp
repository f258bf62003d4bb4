#include "bbpflow/model/teacher.hpp"

#include "core/require.hpp"

#include <algorithm>
#include <numeric>

namespace bbpflow {
namespace {

constexpr Index most_modes = 10'000'000;
// Within these, the cube of a strength and its square's variance stay inside a double's range.
constexpr double weakest = 1e-60;
constexpr double largest = 1e60;

} // namespace

Teacher::Teacher(Vector strengths) : strengths_(std::move(strengths)) {
  detail::require_between("modes", modes(), 1, most_modes);
  for (Index i = 0; i < modes(); ++i) {
    detail::require(strengths_[i] >= weakest && strengths_[i] <= largest, "mu",
                    "strengths must be positive, from {} to {}, but that of mode {} is {}", weakest,
                    largest, i + 1, strengths_[i]);
  }
}

Teacher Teacher::power_law(Index modes, double gamma) {
  detail::require_between("modes", modes, 1, most_modes);
  detail::require_non_negative("gamma", gamma);
  detail::require(std::pow(modes, -gamma) >= weakest, "gamma",
                  "{} makes the strength of mode {} smaller than {}", gamma, modes, weakest);
  return Teacher(Vector::NullaryExpr(modes, [&](Index i) { return std::pow(i + 1, -gamma); }));
}

std::vector<Index> Teacher::strongest(Index count) const {
  std::vector<Index> order(modes());
  std::iota(order.begin(), order.end(), 0);
  if (count < modes()) {
    std::ranges::nth_element(order, order.begin() + count, {},
                             [&](Index i) { return std::pair(-strengths_[i], i); });
    order.resize(count);
    std::ranges::sort(order);
  }
  return order;
}

} // namespace bbpflow
