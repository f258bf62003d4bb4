#include "bbpflow/longtail/comparison.hpp"

#include <numeric>

namespace bbpflow {

double NetworkRun::seconds_an_epoch() const {
  return std::reduce(seconds.begin(), seconds.end()) / static_cast<double>(seconds.size());
}

std::optional<Estimate>
MethodRuns::mean(const std::function<double(const NetworkRun&)>& value) const {
  RunningMean sum;
  for (const NetworkRun& run : runs) {
    sum.add(value(run));
  }
  return std::isnan(sum.estimate().value) ? std::nullopt : std::optional(sum.estimate());
}

std::optional<Estimate> MethodRuns::accuracy(Index group, Stage stage) const {
  return mean([&](const NetworkRun& run) { return group_means(run.*stage)[group]; });
}

std::optional<Estimate> MethodRuns::gain_over(const MethodRuns& other, Stage stage) const {
  return mean([&](const NetworkRun& run) {
    return (run.*stage).mean() - (other.runs.at(&run - runs.data()).*stage).mean();
  });
}

} // namespace bbpflow
