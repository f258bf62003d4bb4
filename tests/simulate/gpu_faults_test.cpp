// What the host makes of a GPU that fails, is small, or is wrong.
#include "contract/device.hpp"
#include "simulate/crew.hpp"
#include "simulate/gpu.hpp"
#include "support/fake_gpu.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

const RandomStart start{Teacher::power_law(2, 1), 20, 3};

SimulationOptions few(Index replicas = 3) {
  return {
      .batch = 20, .replicas = replicas, .seed = seed(), .engine = Engine::reduced, .threads = 1};
}

} // namespace

TEST_SUITE_BEGIN("simulate");

TEST_CASE("a failure of any call to the GPU gets out, and leaks nothing") {
  const FakeGpu sound;
  train_on(&sound, start, few(), 1);
  REQUIRE(sound.counts().calls > 50);
  for (long call = 1; call <= sound.counts().calls; ++call) {
    const FakeGpu gpu({.failing_call = call});
    CHECK_THROWS_WITH_AS(train_on(&gpu, start, few(), 1), doctest::Contains("as it was told"),
                         ComputationFailed);
    CHECK(gpu.counts().bytes_in_use == 0);
  }
}

TEST_CASE("every solver's info is heeded") {
  // A step of the reduced engine calls Cholesky, the eigensolver and QR, in that order.
  for (const auto& [call, info, name] : {std::tuple{1, -4, "Cholesky"},
                                         {2, -4, "eigendecomposition"},
                                         {2, 1, "eigendecomposition"},
                                         {3, -4, "QR"}}) {
    const FakeGpu gpu({.failing_solver = call, .info = info});
    CHECK_THROWS_WITH_AS(train_on(&gpu, start, few(), 1), doctest::Contains(name),
                         ComputationFailed);
  }
  // A matrix that is not positive definite is no failure: that replica alone turns to QR.
  const FakeGpu gpu({.failing_solver = 1, .info = 2});
  CHECK(distance(train_on(&gpu, start, few(), 3)[2].value().factor(),
                 train_on(nullptr, start, few(), 3)[2].value().factor()) < 1e-12);
  CHECK(gpu.counts().solver_calls > 9);
}

TEST_CASE("a GPU that is slightly wrong is refused") {
  CHECK_REFUSED(
      detail::require_agreement_with_cpu(FakeGpu({.product_error = 1e-7}), Precision::float64),
      "disagrees with the CPU");
  for (const double error : {1e-2, double{NAN}}) {
    CHECK_REFUSED(
        detail::require_agreement_with_cpu(FakeGpu({.product_error = error}), Precision::float32),
        "disagrees with the CPU");
  }
}

TEST_CASE("a step takes as many calls for many replicas as for two") {
  const auto calls_in_ten_steps = [](Index replicas) {
    const FakeGpu brief;
    const FakeGpu longer;
    train_on(&brief, start, few(replicas), 1);
    train_on(&longer, start, few(replicas), 11);
    return longer.counts().calls - brief.counts().calls;
  };
  CHECK(calls_in_ten_steps(60) == calls_in_ten_steps(2));
}

TEST_CASE("the weights stay on the GPU") {
  const FakeGpu gpu;
  const RandomStart tall{start.teacher, 4000, 3};
  train_on(&gpu, tall, {.batch = 4, .replicas = 1, .engine = Engine::direct}, 5);
  CHECK(gpu.counts().bytes_copied_out < tall.dim * tall.width * 8 / 10);
}

TEST_CASE("the batch is sized to the free memory") {
  const RandomStart large{start.teacher, 3000, 20};
  SimulationOptions options{
      .batch = 200, .replicas = 9, .engine = Engine::direct, .device = Device::cuda};
  const auto footprint = detail::validate(large.draw(1), options);
  const auto batch = [&](double capacity, Index replicas) {
    const FakeGpu gpu({.capacity = capacity});
    return detail::Crew(&gpu, options, replicas, footprint).concurrent_replicas();
  };
  CHECK(batch(1e9, 9) == 9);
  CHECK(batch(1e8, 9) == 3);
  CHECK(batch(1e9, 1'000'000) * footprint.backend < 1e9);
  CHECK_REFUSED(batch(1e7, 9), "GPU's memory");

  const FakeGpu small({.capacity = 1e8}); // all nine together would overrun it
  REQUIRE(9 * footprint.backend > 5e7);
  CHECK(train_on(&small, large, options, 1).size() == 9);
}
