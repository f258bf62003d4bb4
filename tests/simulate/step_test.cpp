#include "core/backend.hpp"
#include "simulate/sample_order.hpp"
#include "support/testing.hpp"

#include <map>
#include <set>

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

FrameState trained(const FrameState& start, const SimulationOptions& options, Index steps) {
  Replica replica(start, options);
  while (replica.steps() < steps) {
    REQUIRE(replica.step());
  }
  return replica.state();
}

/// The same training on dense weights, with the direct engine's own inputs.
Matrix trained_by_definition(Matrix weights, const Vector& strengths,
                             const SimulationOptions& options,
                             const std::function<Matrix(const Matrix&)>& filter, Index steps) {
  const DenseModel dense{Matrix::Identity(weights.rows(), strengths.size()), strengths};
  const auto backend = detail::make_cpu_backend<double>();
  const auto inputs = backend->allocate(weights.rows(), options.batch);
  detail::SampleOrder order(options, 0);
  const double eta = options.policy.at(0, {}).eta;
  const double beta = options.momentum;
  Matrix velocity = 0 * weights;
  for (Index step = 0; step < steps; ++step) {
    order.begin_batch(step);
    backend->fill_normal(inputs, order.stream(detail::Purpose::batch), order.samples());
    Matrix gradient = dense.batch_gradient(weights, backend->download(inputs));
    gradient = dense.batch_gradient(weights + options.sam_radius * gradient.normalized(),
                                    backend->download(inputs));
    velocity = beta * velocity + (1 - beta) * gradient;
    const Matrix update = options.nesterov ? beta * velocity + (1 - beta) * gradient : velocity;
    const bool filtered = !options.promo || step % 2 == 1; // as the alternating ramp has it
    weights =
        (1 - eta * options.weight_decay) * weights - eta * (filtered ? filter(update) : update);
  }
  return weights;
}

} // namespace

TEST_SUITE_BEGIN("simulate");

TEST_CASE("the direct engine takes the defined step with every optimiser") {
  Random random;
  for (int trial = 0; trial < 60; ++trial) {
    CAPTURE(trial);
    const Index dim = random.between(3, 20);
    const FrameState start(Teacher(7 * Teacher::power_law(3, 1).strengths()), dim,
                           random.normal(3, random.between(1, 3)));
    const FrameState wide = random_state(dim, random.between(1, 24), 3);
    const FrameState& state = trial % 5 == 0 ? start : wide;
    const double a = 0.5 * (trial % 3);
    const double eps = trial % 4 == 0 ? 0.05 : 0;
    SimulationOptions options{.policy = Control{a, 0.01},
                              .filter = PowerFilter{eps},
                              .momentum = trial % 2 == 0 ? 0.8 : 0,
                              .nesterov = trial % 4 == 0,
                              .weight_decay = trial % 7 < 3 ? 0.5 : 0,
                              .sam_radius = trial % 9 < 2 ? 0.1 : 0,
                              .batch = trial % 7 == 0 ? 2 : 300,
                              .seed = seed(),
                              .engine = Engine::direct};
    if (trial % 5 < 2) {
      options.dataset_size = 700;
    }
    if (trial % 11 < 4) {
      options.promo = PromoSchedule{Ramp::alternating, 4};
    }
    std::function<Matrix(const Matrix&)> filter = [&](const Matrix& g) { return muon(g, a, eps); };
    if (trial % 6 == 5) {
      options.filter = NewtonSchulzFilter{};
      filter = [](const Matrix& g) { return apply_filter(NewtonSchulzFilter{}, g, 0); };
    }
    Matrix weights = Matrix::Zero(dim, state.width());
    weights.topRows(state.factor().rows()) = state.factor();
    weights = trained_by_definition(weights, state.teacher().strengths(), options, filter, 4);
    const FrameState end = trained(state, options, 4);
    CHECK(distance(end.gram(), product(weights.transpose(), weights)) < 1e-9);
    CHECK(distance(end.alignment(), weights.topRows(3).transpose()) < 1e-9);
  }
}

TEST_CASE("ProMO with probability 0 is exactly SGD, and with 1 exactly Muon") {
  const FrameState start = random_state(200, 6, 3);
  for (const Engine engine : {Engine::direct, Engine::reduced}) {
    const auto factor = [&](double exponent, const Filter& filter,
                            std::optional<PromoSchedule> promo) {
      return trained(start,
                     {.policy = Control{exponent, 0.02},
                      .filter = filter,
                      .momentum = 0.9,
                      .promo = promo,
                      .batch = 100,
                      .seed = seed(),
                      .engine = engine},
                     20)
          .factor();
    };
    const Matrix muon = factor(0, NewtonSchulzFilter{}, {});
    CHECK(factor(0, NewtonSchulzFilter{}, PromoSchedule{0.0}) == factor(1, PowerFilter{}, {}));
    CHECK(factor(0, NewtonSchulzFilter{}, PromoSchedule{1.0}) == muon);
    CHECK(factor(0, NewtonSchulzFilter{}, PromoSchedule{0.5}) != muon);
  }
}

TEST_CASE("ProMO's tosses follow each ramp") {
  const std::map<Ramp, std::array<double, 5>> expected{
      {Ramp::sine, {0, 0.382683, 0.707107, 0.923880, 1}},
      {Ramp::linear, {0, 0.25, 0.5, 0.75, 1}},
      {Ramp::phased, {0, 0, 1, 1, 1}},
      {Ramp::exponential, {0, 0.165296, 0.377541, 0.650068, 1}},
      {Ramp::alternating, {0, 1, 0, 1, 0}}};
  constexpr Index steps = 4000;
  for (const auto& [ramp, probabilities] : expected) {
    const PromoSchedule schedule{parse_promo_shape(promo_shape_name(ramp)), 4, steps};
    for (Index epoch = 0; epoch < 5; ++epoch) {
      const double p = probabilities.at(epoch);
      CHECK(std::abs(schedule.probability(((epoch + 1) * steps) - 1) - p) < 1e-6);
      double share = 0;
      for (Index step = epoch * steps; step < (epoch + 1) * steps; ++step) {
        share += schedule.orthogonalizes(step, seed()) ? 1.0 / steps : 0;
      }
      CHECK(std::abs(share - p) < (5 * std::sqrt(p * (1 - p) / steps)) + 1e-12);
    }
  }
  CHECK_REFUSED(parse_promo_shape("cosine"), "sine, linear");
  CHECK_REFUSED(parse_promo_shape("1.5"), "between 0 and 1");
  CHECK_REFUSED(simulate(random_state(20, 3, 2), {1}, {.promo = PromoSchedule{}}),
                "length of training");
}

TEST_CASE("each epoch visits a data set once, in a new order") {
  detail::SampleOrder order({.batch = 4, .dataset_size = 12, .seed = seed()}, 0);
  std::array<std::vector<std::uint32_t>, 2> epochs;
  for (Index step = 0; step < 6; ++step) {
    order.begin_batch(step);
    for (Index i = 0; i < 4; ++i) {
      epochs[step / 3].push_back(order.samples()[i]);
    }
    CHECK(order.stream(detail::Purpose::batch).step == 0);
  }
  CHECK(epochs[0] != epochs[1]);
  CHECK(std::ranges::is_permutation(epochs[0], epochs[1]));
  CHECK(std::set(epochs[0].begin(), epochs[0].end()).size() == 12);
}

TEST_CASE("with large batches and small steps, training follows the flow") {
  const FrameState start = random_state(40, 4, 2);
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    const SimulationOptions options{.policy = Control{0.5, 0.002},
                                    .filter = PowerFilter{0.05},
                                    .batch = 8000,
                                    .seed = seed(),
                                    .precision = precision};
    const FrameState end = trained(start, options, 500);
    const FlowPoint flow =
        solve_flow(start, {1}, {options.policy, options.filter}).value().points[0];
    CHECK(relative_error(end.risk(), flow.risk) < 0.03); // the noise is about 0.5 %
    CHECK(distance(end.overlaps(), flow.overlaps) < 0.03);
  }
}

TEST_CASE("threads change no bit, over replicas or inside one") {
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    for (const Engine engine : {Engine::direct, Engine::reduced}) {
      for (const Index replicas : {1, 4}) {
        const auto table = [&](int threads) {
          const SimulationOptions options{.batch = 300,
                                          .replicas = replicas,
                                          .seed = seed(),
                                          .engine = engine,
                                          .precision = precision,
                                          .threads = threads};
          const RandomStart start{Teacher::power_law(3, 1), 400, 150};
          return curve_table(simulate(start, {0, 2}, options).value(), 3).csv();
        };
        CHECK(table(1) == table(2));
        CHECK(table(1) == table(3));
      }
    }
  }
}

TEST_CASE("zero weights stay zero, and null directions stay null") {
  const auto low_rank = FrameState::from_weights(Teacher::power_law(4, 1),
                                                 Random().with_values(30, 6, list({1, 0.3})));
  for (const Engine engine : {Engine::direct, Engine::reduced}) {
    for (const double a : {0.0, 0.5, 1.0}) {
      const SimulationOptions options{
          .policy = Control{a, 0.01}, .batch = 50, .seed = seed(), .engine = engine};
      CHECK(trained(random_state(30, 6, 4, 0), options, 3).factor().isZero(0));
      CHECK(singular_values(trained(low_rank, options, 300).factor())[2] < 1e-14);
    }
    // Three samples give a gradient of rank three, and a = 0 must not fill the other directions.
    for (const Precision precision : {Precision::float64, Precision::float32}) {
      const SimulationOptions options{.policy = Control{0, 0.01},
                                      .weight_decay = 100,
                                      .batch = 3,
                                      .seed = seed(),
                                      .engine = engine,
                                      .precision = precision};
      const Vector values = singular_values(trained(random_state(30, 8, 2), options, 1).factor());
      CHECK(values[3] < 1e-6);
      CHECK(relative_error(values[0], 0.01) < 1e-3);
    }
  }
}

TEST_CASE("changing the units of mu only rescales training, even in float") {
  const FrameState start = random_state(300, 5, 3);
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    for (const double a : {0.0, 0.5, 1.0}) {
      const auto gram = [&](double unit) -> Matrix {
        const SimulationOptions options{.policy =
                                            Control{a, 0.02 * std::pow(unit, (1 - (3 * a)) / 2)},
                                        .batch = 400,
                                        .seed = seed(),
                                        .precision = precision};
        const FrameState scaled(Teacher(unit * start.teacher().strengths()), 300,
                                std::sqrt(unit) * start.factor());
        return trained(scaled, options, 10).gram() / unit;
      };
      const double tolerance = precision == Precision::float32 ? 1e-4 : 1e-11;
      CHECK(distance(gram(1e-40), gram(1)) < tolerance);
      CHECK(distance(gram(1e30), gram(1)) < tolerance);
    }
  }
}

TEST_CASE("the clock sums the step sizes of a schedule or callback") {
  const FrameState start = random_state(20, 3, 2);
  Replica scheduled(start, {.policy = Schedule({0.9, 0.9}, {}, {0.3, 0.01})});
  double seen_risk = 0;
  Replica called(start, {.policy = Policy([&](double time, const Policy::CurrentState& state) {
                           seen_risk = time == 0 ? state().risk() : seen_risk;
                           return Control{.eta = 0.01 + time};
                         })});
  for (int step = 0; step < 4; ++step) {
    REQUIRE((scheduled.step() && called.step()));
  }
  CHECK(relative_error(scheduled.time(), 0.91) < 1e-14);
  CHECK(relative_error(called.time(), 0.15) < 1e-12);
  CHECK(relative_error(seen_risk, start.risk()) < 1e-14);
}

TEST_CASE("a diverging run names its step and remedy, and no mean hides it") {
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    for (const Control& control : {Control{1, 30}, Control{0.9, 1e3}, Control{0.5, 1e200}}) {
      const RandomStart start{Teacher::power_law(2, 1), 50, 4};
      const auto result =
          simulate(start, {0, 100},
                   {.policy = control, .replicas = 3, .seed = seed(), .precision = precision});
      CHECK(result.status().code == Status::Code::diverged);
      CHECK(contains(result.status().message, "3 of 3 replicas"));
      CHECK(contains(result.status().message, "at step"));
      CHECK(contains(result.status().message, "reduce eta"));
      CHECK(result.partial().points.size() == 1);
      CHECK_THROWS_AS(static_cast<void>(result.value()), ComputationFailed);
    }
  }
}

TEST_CASE("the default engine is the reduced one wherever that is cheaper and exact") {
  CHECK(resolve_engine(random_state(1'000'000'000, 16, 16), {}) == Engine::reduced);
  CHECK(resolve_engine(random_state(5000, 16, 3), {.sam_radius = 0.1}) == Engine::direct);
  CHECK(resolve_engine(random_state(20, 16, 3), {}) == Engine::direct);
  CHECK(resolve_engine(random_state(5000, 16, 3), {.dataset_size = 5000}) == Engine::direct);
}

TEST_CASE("bad simulation input is named") {
  const FrameState start = random_state(20, 3, 2);
  CHECK_REFUSED(simulate(start, {5, 5}), "steps");
  CHECK_REFUSED(simulate(start, {1}, {.momentum = 1}), "momentum");
  CHECK_REFUSED(simulate(start, {1}, {.nesterov = true}), "nesterov");
  CHECK_REFUSED(simulate(start, {1}, {.dataset_size = 2000, .first_batch = 5}), "cannot resume");
  CHECK_REFUSED(simulate(start, {1}, {.policy = Control{1, 1e-7}, .precision = Precision::float32}),
                "rounds away");
  CHECK_REFUSED(
      simulate(start, {1}, {.filter = NewtonSchulzFilter{15}, .precision = Precision::float32}),
      "rounding errors");
  CHECK_REFUSED(simulate(start, {1}, {.batch = 0}), "batch");
  CHECK_REFUSED(simulate(start, {1}, {.dataset_size = 10}), "dataset_size");
  CHECK_REFUSED(simulate(start, {1}, {.dataset_size = 2000, .engine = Engine::reduced}),
                "direct engine");
  CHECK_REFUSED(simulate(random_state(1'000'000'000'000, 8, 2), {1}, {.engine = Engine::direct}),
                "memory");
}
