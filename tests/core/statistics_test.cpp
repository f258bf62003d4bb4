#include "core/replica_loop.hpp"
#include "support/testing.hpp"

#include <numbers>

using namespace bbpflow;
using namespace bbpflow::test;

TEST_SUITE_BEGIN("core");

TEST_CASE("the running mean keeps its digits far from zero") {
  RunningMean mean;
  mean.add(1e9 + 1);
  CHECK_FALSE(mean.estimate().standard_error);
  mean.add(1e9 + 2);
  mean.add(1e9 + 6);
  CHECK(mean.estimate().value == 1e9 + 3);
  CHECK(relative_error(mean.estimate().standard_error.value(), std::sqrt(7.0 / 3)) < 1e-12);
}

TEST_CASE("a median counts infinity as later than all") {
  CHECK(median({3, HUGE_VAL, 1}).value == 3);
  CHECK_FALSE(median({3, HUGE_VAL, 1}).standard_error);
  CHECK(median({1, 2, 4, HUGE_VAL}).value == 3);
  CHECK(median({1, HUGE_VAL}).value == HUGE_VAL);
  CHECK(median({HUGE_VAL, HUGE_VAL}).value == HUGE_VAL);
  CHECK_FALSE(median({1}).standard_error);
}

TEST_CASE("the median's error is its scatter") {
  Random random;
  for (const Index count : {8, 16, 32, 101}) {
    double scatter = 0;
    double claimed = 0;
    for (int trial = 0; trial < 4000; ++trial) {
      const Vector sample = random.normal(count, 1);
      const Estimate estimate = median({sample.begin(), sample.end()});
      scatter += estimate.value * estimate.value;
      claimed += std::pow(estimate.standard_error.value(), 2);
    }
    CAPTURE(count);
    // The ratio's noise is 1.5 %; the rest allows for the method's small-sample bias.
    CHECK(relative_error(std::sqrt(claimed), std::sqrt(scatter)) < 0.15);
  }
}

TEST_CASE("replicas are collected in order, and an exception gets out") {
  std::vector<Index> order;
  const auto collect = [&](Index number) { order.push_back(number); };
  const auto uneven = [](Index number) {
    std::this_thread::sleep_for(std::chrono::microseconds(number % 3 == 0 ? 500 : 0));
    return number;
  };
  detail::for_each_replica(50, detail::Threads{4}, uneven, collect);
  CHECK(order.size() == 50);
  CHECK(std::ranges::is_sorted(order));
  const auto failing = [](Index number) {
    return number == 7 ? throw std::domain_error("") : number;
  };
  CHECK_THROWS_AS(detail::for_each_replica(50, detail::Threads{4}, failing, collect),
                  std::domain_error);
}
