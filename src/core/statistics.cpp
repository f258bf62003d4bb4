#include "bbpflow/core/statistics.hpp"

#include "core/require.hpp"

#include <boost/math/special_functions/erf.hpp>

#include <algorithm>
#include <numbers>

namespace bbpflow {

void RunningMean::add(double value) {
  ++count_;
  const double deviation = value - mean_;
  mean_ += deviation / static_cast<double>(count_);
  squared_deviations_ += deviation * (value - mean_);
}

Estimate RunningMean::estimate() const {
  if (count_ < 2) {
    return {.value = mean_};
  }
  const auto n = static_cast<double>(count_);
  return {.value = mean_, .standard_error = std::sqrt(squared_deviations_ / (n * (n - 1)))};
}

double quantile(const std::vector<double>& ascending, double probability) {
  detail::require(!ascending.empty(), "quantile", "needs at least one value");
  detail::require_between("probability", probability, 0, 1);
  const double position = probability * static_cast<double>(ascending.size() - 1);
  const double below = ascending[static_cast<std::size_t>(std::floor(position))];
  const double above = ascending[static_cast<std::size_t>(std::ceil(position))];
  return below == above ? below : below + ((position - std::floor(position)) * (above - below));
}

Quantiles quantiles(std::vector<double> values) {
  std::ranges::sort(values);
  Quantiles result{};
  std::ranges::transform(quantile_percents, result.begin(),
                         [&](int percent) { return quantile(values, percent / 100.0); });
  return result;
}

Distribution distribution(const std::vector<double>& values) {
  RunningMean mean;
  for (const double value : values) {
    mean.add(value);
  }
  return {mean.estimate(), quantiles(values)};
}

Estimate median(std::vector<double> values) {
  std::ranges::sort(values);
  Estimate estimate{.value = quantile(values, 0.5)};
  // The width of the central interval measures the density at the median. It is converted as for
  // a normal sample (Blom's positions), which is right for any smooth density as n grows.
  const auto n = static_cast<double>(values.size());
  const double trimmed = std::max(0.0, std::round(((n - 1) / 2) - (1.645 * std::sqrt(n) / 2)));
  const auto low = static_cast<std::size_t>(trimmed);
  const double width = values[values.size() - 1 - low] - values[low];
  if (n >= 2 && std::isfinite(width)) {
    const double tail = (trimmed + 0.625) / (n + 0.25);
    const double deviation = width / (2 * std::numbers::sqrt2 * boost::math::erfc_inv(2 * tail));
    estimate.standard_error = deviation * std::sqrt(std::numbers::pi / (2 * (n + 1)));
  }
  return estimate;
}

} // namespace bbpflow
