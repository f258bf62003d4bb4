#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

const RandomStart small{Teacher::power_law(3, 1), 60, 12, 0.1};

ExitOptions options_for(const Control& control, Index replicas, bool simulate = true) {
  return {.simulation = {.policy = control, .batch = 4000, .replicas = replicas, .seed = seed()},
          .simulate = simulate};
}

} // namespace

TEST_SUITE_BEGIN("experiments");

TEST_CASE("each flow starts from its replica's weights, and exits where its margin turns") {
  const ExitComparison result = compare_exits(small, {20}, options_for({1}, 4, false)).value();
  CHECK_FALSE(result.simulation);
  Index checked = 0;
  for (Index replica = 0; replica < 4; ++replica) {
    const PathExits& exits = result.theory.value().replicas[replica];
    for (Index mode = 0; mode < 3; ++mode) {
      const double time = exits.exit_times[mode];
      if (time > 0 && time < 20) {
        const auto observe = [&](double t, const FrameState& state) {
          CHECK((weight_spectrum(state).margins[mode] > 0) == (t > time));
          ++checked;
        };
        const FrameState start = small.draw(seed(), replica);
        REQUIRE(solve_flow(start, {0.9999 * time, 1.0001 * time}, {Control{1}}, {.state = observe})
                    .ok());
        CHECK(std::abs(gradient_flow_capture(start, exits.capture_times[mode])(mode, mode) - 0.5) <
              1e-5);
      }
    }
  }
  CHECK(checked >= 12);
}

TEST_CASE("simulated exits follow the paired flows, whatever times are reported") {
  const ExitOptions options = options_for({1, 0.04}, 9);
  const ExitComparison result = compare_exits(small, {16}, options).value();
  for (const auto& ratio : result.ratios) {
    CHECK(std::abs(ratio.value().value - 1) < 0.15); // the bias is 2 %, the noise 2 %
  }
  const ExitComparison again = compare_exits(small, {0, 0.3, 7, 16}, options).value();
  CHECK(replica_exit_table({again}).csv() == replica_exit_table({result}).csv());
  CHECK(again.simulation.value().spectra.size() == 4);
}

TEST_CASE("at a = 0 exit times barely move at a tenth of the default eps, or in other units") {
  for (const FrameState& start : {random_state(200, 6, 4), random_state(200, 6, 4, 2),
                                  RandomStart{Teacher::power_law(5, 3), 200, 8}.draw(seed())}) {
    ExitOptions options = options_for({0}, 1, false);
    const auto exits = [&](const FrameState& state, double end) {
      return compare_exits(state, {end}, options).value().theory.value().replicas[0].exit_times;
    };
    const Vector usual = exits(start, 30);
    CHECK(usual.allFinite());
    const FrameState scaled(Teacher(1e-12 * start.teacher().strengths()), 200,
                            1e-6 * start.factor());
    CHECK(distance(1e6 * exits(scaled, 30e-6), usual) < 1e-4 * usual.maxCoeff());
    options.simulation.filter = PowerFilter{default_flow_eps(start) / 10};
    CHECK(((exits(start, 30) - usual).cwiseAbs().array() <= 0.01 * usual.array()).all());
  }
}

TEST_CASE("modes that never exit are counted") {
  const FrameState narrow(Teacher(list({1, 0.01})), 500, list({0.02, 0, 0.1})); // one neuron
  const ExitComparison result = compare_exits(narrow, {5}, options_for({1, 0.02}, 3)).value();
  for (const ExitSide& side : {result.theory.value(), result.simulation.value()}) {
    CHECK(side.never_exit == std::vector<Index>{0, 3});
    CHECK(side.exit_times[1].value == HUGE_VAL);
  }
  CHECK_FALSE(result.ratios[1]);
}

TEST_CASE("a mode that leaves and comes back is counted") {
  // The one neuron starts on the weak mode, and moves over to the strong one.
  const FrameState start(Teacher(list({1, 0.3})), 9, list({1e-3, 0.5, 0.01}));
  const ExitSide flows =
      compare_exits(start, {20}, options_for({1}, 2, false)).value().theory.value();
  CHECK(flows.fell_back == std::vector<Index>{0, 2});
}

TEST_CASE("there is no prediction for training that the flow does not model") {
  std::vector<ExitOptions> cases(4, options_for({0.5, 0.05}, 1));
  cases[0].simulation.dataset_size = 8000;
  cases[1].simulation.momentum = 0.9;
  cases[2].simulation.weight_decay = 0.1;
  cases[3].simulation.filter = NewtonSchulzFilter{};
  for (ExitOptions& options : cases) {
    const ExitComparison result = compare_exits(small, {1}, options).value();
    CHECK((result.simulation && !result.theory && !result.why_no_theory.empty()));
    CHECK(contains(exit_table({result}).csv(), "\nweight,1,,"));
    options.simulate = false;
    CHECK_REFUSED(compare_exits(small, {1}, options), "nothing to compute");
  }
}

TEST_CASE("a diverged simulation gives no exit times") {
  const auto result = compare_exits(small, {500}, options_for({1, 25}, 2));
  CHECK(result.status().code == Status::Code::diverged);
  CHECK_FALSE(result.partial().simulation);
}
