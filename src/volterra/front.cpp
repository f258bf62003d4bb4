#include "bbpflow/volterra/front.hpp"

#include "core/line_fit.hpp"
#include "core/require.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace bbpflow {
namespace {

constexpr Index fewest_modes = detail::fewest_points_on_a_line;

void require_exponents(const PowerLaws& laws) {
  detail::require(laws.has_exponents(), "zeta",
                  "must be positive, with zeta + beta > 1, but they are {} and {}", laws.zeta,
                  laws.beta);
}

} // namespace

double PowerLaws::amplitude_decay(double exponent) const {
  return risk_decay(exponent) / 2;
}

double PowerLaws::risk_decay(double exponent) const {
  return 1 / tail_cost(exponent);
}

double PowerLaws::hard_edge_cost(double exponent) {
  detail::require_between("exponent", exponent, 0, 1);
  return (1 - exponent) / 2;
}

double PowerLaws::tail_cost(double exponent) const {
  require_exponents(*this);
  detail::require_between("exponent", exponent, 0, 1);
  return zeta * (1 + exponent) / (2 * (zeta + beta - 1));
}

double PowerLaws::balanced_cost(double exponent) const {
  return std::max(hard_edge_cost(exponent), tail_cost(exponent));
}

double PowerLaws::best_exponent() const {
  require_exponents(*this);
  return std::clamp((beta - 1) / ((2 * zeta) + beta - 1), 0.0, 1.0);
}

Window window_between(const Vector& signal, double low, double high) {
  detail::require(low <= high, "low", "must not exceed high, but they are {} and {}", low, high);
  return {(signal.array() > high).count(), (signal.array() >= low).count()};
}

Front fit_front(const Vector& strengths, const Vector& scales, Window window, double tolerance) {
  detail::require(scales.size() == strengths.size(), "scales", "has {} values for {} modes",
                  scales.size(), strengths.size());
  detail::require(window.first >= 0 && window.end <= strengths.size() &&
                      window.size() >= fewest_modes,
                  "window", "needs {} of the {} modes, but is [{}, {})", fewest_modes,
                  strengths.size(), window.first, window.end);
  detail::require_positive("tolerance", tolerance);
  detail::require_finite("strengths", strengths);
  std::vector<Index> order(strengths.size());
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::is_sorted(std::span(strengths.data(), strengths.size()), std::greater{})) {
    std::ranges::stable_sort(order, std::greater{}, [&](Index i) { return strengths[i]; });
  }
  const auto ranked = std::span<const Index>(order).subspan(window.first, window.size());
  Eigen::ArrayX2d values(window.size(), 2);
  values << strengths(ranked), scales(ranked);
  detail::require((values > 0 && values.isFinite()).all(), "window",
                  "needs positive, finite strengths and scales");

  const auto ranks = Eigen::ArrayXd::LinSpaced(window.size(), static_cast<double>(window.first + 1),
                                               static_cast<double>(window.end));
  const detail::PiecewiseLines lines =
      detail::fit_lines(ranks.log(), values.log(), ranks.inverse(), tolerance);
  const auto described = [&](const detail::LineBlock& line) {
    return FrontBlock{{window.first + line.first, window.first + line.end},
                      {0 - line.slopes[0], 0 - line.slopes[1]},
                      line.curvature,
                      line.misfit};
  };
  Front front{described(lines.whole)};
  std::ranges::transform(lines.blocks, std::back_inserter(front.blocks), described);
  return front;
}

} // namespace bbpflow
