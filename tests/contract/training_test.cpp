#include "contract/device.hpp"
#include "core/replica_loop.hpp"
#include "simulate/crew.hpp"
#include "simulate/gpu.hpp"
#include "simulate/trainer.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

/// The largest difference in Q or M between the back end under test and one thread of the CPU.
double gap_to_cpu(const Start& start, SimulationOptions options, Index steps) {
  options.seed = seed();
  const auto found = train_on(gpu_under_test(), start, options, steps);
  options.threads = 1;
  const auto expected = train_on(nullptr, start, options, steps);
  double gap = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    REQUIRE(found[i].has_value() == expected[i].has_value());
    if (expected[i]) {
      gap = std::max({gap, distance(found[i]->gram(), expected[i]->gram()),
                      distance(found[i]->alignment(), expected[i]->alignment())});
    }
  }
  return gap;
}

RandomStart start_of(Index dim, Index width) {
  return {Teacher::power_law(std::min<Index>(dim, 3), 1), dim, width};
}

} // namespace

TEST_SUITE_BEGIN("contract");

TEST_CASE("ten steps agree with the CPU's, with every engine and optimiser") {
  const std::vector<SimulationOptions> optimisers{
      {.policy = Control{0.5, 0.03}},
      {.policy = Control{1, 0.03}, .weight_decay = 0.1},
      {.policy = Control{0, 0.01}, .momentum = 0.8, .nesterov = true},
      {.policy = Schedule({0, 0.3}, {1, 0}), .filter = PowerFilter{100}},
      {.policy = Control{0, 0.01}, .filter = NewtonSchulzFilter{}, .momentum = 0.5},
      {.policy = Control{0, 0.01}, .filter = NewtonSchulzFilter{}, .promo = PromoSchedule{0.5}},
      {.policy = Control{1, 0.03}, .sam_radius = 0.05}};
  for (const auto& [dim, width] : {std::pair{1, 1}, {33, 1}, {20, 33}, {90, 7}, {257, 33}}) {
    for (SimulationOptions options : optimisers) {
      for (const Engine engine : {Engine::direct, Engine::reduced}) {
        CAPTURE(dim);
        CAPTURE(width);
        options.engine = options.sam_radius > 0 ? Engine::direct : engine;
        options.batch = 257;
        options.replicas = dim < 100 ? 5 : 2;
        CHECK(gap_to_cpu(start_of(dim, width), options, 10) < 1e-9);
        options.precision = Precision::float32;
        CHECK(gap_to_cpu(start_of(dim, width), options, 10) < 1e-3);
        options.precision = Precision::float64;
      }
    }
  }
}

TEST_CASE("they agree on a reused data set, over several blocks, and at d = 1e9") {
  CHECK(gap_to_cpu(start_of(33, 5), {.batch = 50, .dataset_size = 170, .replicas = 3}, 10) < 1e-9);
  for (const Engine engine : {Engine::direct, Engine::reduced}) {
    CHECK(gap_to_cpu(start_of(12, 3), {.batch = 8200, .replicas = 2, .engine = engine}, 10) < 1e-9);
  }
  CHECK(gap_to_cpu(start_of(1'000'000'000, 4), {.policy = Control{0, 0.01}}, 10) < 1e-9);
}

TEST_CASE("they agree where the filter needs a second band, at an odd column") {
  Matrix factor = random_state(40, 8, 3).factor();
  factor.rightCols(5) *= 1e-5;
  const FrameState start(Teacher::power_law(3, 1), 40, factor);
  CHECK(gap_to_cpu(start, {.batch = 64, .replicas = 4, .engine = Engine::direct}, 10) < 1e-9);
}

TEST_CASE("replicas that part ways in a batch, or diverge, do not disturb each other") {
  // Each replica's own weights choose its filter and step size, and blow some of them up.
  const Policy wayward([](double time, const Policy::CurrentState& state) {
    const double overlap = state().factor()(0, 0);
    const bool doomed = (time == 0 && overlap > 0.1);
    return Control{overlap > 0 ? 1 : 0.3, doomed ? 1e9 : 0.01 + (0.01 * std::abs(overlap))};
  });
  const SimulationOptions options{
      .policy = wayward, .batch = 60, .replicas = 70, .seed = seed(), .engine = Engine::reduced};
  CHECK(gap_to_cpu(start_of(30, 4), options, 10) < 1e-9);
  const auto states = train_on(gpu_under_test(), start_of(30, 4), options, 2);
  const auto diverged = std::ranges::count_if(states, [](const auto& state) { return !state; });
  CHECK((diverged > 0 && diverged < 50));
}

TEST_CASE("from a rank-deficient state they agree in law, and null directions stay null") {
  // With no bulk, and fewer samples than columns, the frame's basis is not unique.
  const FrameState start(Teacher::power_law(3, 1), 30, Random().normal(3, 5));
  SimulationOptions options{
      .policy = Control{0, 0.1}, .batch = 2, .replicas = 2000, .engine = Engine::reduced};
  const auto moments = [&](const detail::Accelerator* gpu) {
    std::array<RunningMean, 2> means;
    for (const auto& state : train_on(gpu, start, options, 4)) {
      REQUIRE(singular_values(state.value().factor())[3] < 1e-13);
      means[0].add(state->risk());
      means[1].add(state->bulk_factor().squaredNorm());
    }
    return means;
  };
  options.seed = 2 * seed();
  const auto found = moments(gpu_under_test());
  options.seed += 1;
  const auto expected = moments(nullptr);
  for (const int i : {0, 1}) { // five standard errors: a false alarm once in a million
    const Estimate a = found[i].estimate();
    const Estimate b = expected[i].estimate();
    const double error = std::hypot(a.standard_error.value(), b.standard_error.value());
    CHECK(std::abs(a.value - b.value) < 5 * error);
    CHECK(error < 0.02 * b.value);
  }
}

TEST_CASE("a snapshot resumes a replica") {
  for (const SimulationOptions& options :
       {SimulationOptions{.momentum = 0.5, .batch = 40, .engine = Engine::reduced},
        {.batch = 40, .dataset_size = 130}}) {
    const FrameState start = random_state(33, 5, 3);
    Replica whole = replica_on(detail::AnyBackend(make_backend<double>()), start, options, 7);
    Replica resumed = replica_on(detail::AnyBackend(make_backend<double>()), start, options, 7);
    REQUIRE((whole.step() && whole.step() && resumed.restore(whole.snapshot())));
    for (int step = 0; step < 5; ++step) {
      REQUIRE((whole.step() && resumed.step()));
    }
    CHECK(resumed.time() == whole.time());
    CHECK(distance(resumed.state().factor(), whole.state().factor()) < 1e-13);
    CHECK_FALSE(Replica(random_state(33, 6, 3), options).restore(whole.snapshot()));
  }
}

TEST_CASE("a GPU passes the check that precedes its first job" *
          doctest::skip(std::getenv("BBPFLOW_TEST_DEVICE") == nullptr)) {
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    CHECK_NOTHROW(detail::require_agreement_with_cpu(*gpu_under_test(), precision));
  }
}
