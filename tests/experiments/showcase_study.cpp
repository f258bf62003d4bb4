// Checks at the showcase's size, too slow for every build: ./run studies
#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

const RandomStart showcase{Teacher::power_law(5, 1), 288, 72, 0.1};

} // namespace

TEST_SUITE_BEGIN("studies");

TEST_CASE("in the showcase, simulated exit times are within 10 % of the paired flows'") {
  for (const auto& [control, end] :
       {std::pair{Control{1, 0.2}, 90.0}, {Control{0.5, 0.03}, 12.0}}) {
    const ExitOptions options{
        .simulation = {.policy = control, .batch = 2304, .replicas = 32, .seed = seed()}};
    const ExitComparison result = compare_exits(showcase, {end}, options).value();
    for (const auto& ratio : result.ratios) {
      MESSAGE("a = ", control.exponent, ": ratio ", ratio.value().value, " +- ",
              ratio.value().standard_error.value_or(NAN));
      CHECK(std::abs(ratio.value().value - 1) < 0.1);
    }
  }
}

TEST_CASE("at a = 0 the showcase flow reaches t = 30, and its exits do not hang on eps") {
  const FrameState start = showcase.draw(seed());
  const FlowPath path = solve_flow(start, {30}, {.policy = Control{0}}).value();
  CHECK(path.points[0].risk < 1e-8);
  const FrameState larger = random_state(showcase.dim, showcase.width, showcase.teacher.modes());
  CHECK(solve_flow(larger, {30}, {.policy = Control{0}}).value().points[0].risk < 1e-8);

  ExitOptions options{.simulation = {.policy = Control{0}, .replicas = 1}, .simulate = false};
  const auto exits = [&] {
    return compare_exits(start, {30}, options).value().theory.value().replicas[0].exit_times;
  };
  const Vector usual = exits();
  options.simulation.filter = PowerFilter{path.eps.value() / 10};
  const double change =
      ((exits() - usual).array() / usual.array()).abs().maxCoeff<Eigen::PropagateNaN>();
  MESSAGE("largest relative change of an exit time: ", change);
  CHECK(change < 0.01);
}
