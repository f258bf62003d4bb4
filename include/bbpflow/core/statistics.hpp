#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace bbpflow {

/// An estimate from independent replicas. The error is absent where they cannot give one.
struct Estimate {
  double value = 0;
  std::optional<double> standard_error;
};

/// The mean of a stream of values, in constant memory (Welford).
class RunningMean {
public:
  void add(double value);
  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] Estimate estimate() const;

private:
  std::int64_t count_ = 0;
  double mean_ = 0;
  double squared_deviations_ = 0;
};

/// The median of values that may include +infinity. Its error is read off the order statistics
/// that bound a distribution-free 90 % interval, and is absent if one of them is infinite.
[[nodiscard]] Estimate median(std::vector<double> values);

/// The quantile of ascending values, interpolated between neighbours.
[[nodiscard]] double quantile(const std::vector<double>& ascending, double probability);

inline constexpr std::array quantile_percents{5, 25, 50, 75, 95};
using Quantiles = std::array<double, quantile_percents.size()>;

/// At those percents, of values that may include +infinity.
[[nodiscard]] Quantiles quantiles(std::vector<double> values);

struct Distribution {
  Estimate mean;
  Quantiles quantiles{};
};

[[nodiscard]] Distribution distribution(const std::vector<double>& values);

} // namespace bbpflow
