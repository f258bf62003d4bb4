#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

FrameState after(const auto& start, Index steps, const MeanFieldOptions& options) {
  std::optional<FrameState> last;
  const auto keep = [&](Index, double, const FrameState& state) { last = state; };
  REQUIRE(solve_mean_field(start, {steps}, options, {keep}).ok());
  return *last;
}

/// The largest relative error of predicted risks.
double largest_error(const auto& predicted, const LearningCurve& simulated) {
  double largest = 0;
  for (std::size_t i = 0; i < simulated.points.size(); ++i) {
    largest = std::max(largest,
                       relative_error(predicted.points.at(i).risk, simulated.points[i].risk.value));
  }
  return largest;
}

const std::vector<Index> every_sixty{60, 120, 180, 240, 300, 360, 420, 480, 540, 600};

} // namespace

TEST_SUITE_BEGIN("dynamics");

TEST_CASE("a mean-field step follows its definition") {
  for (const auto& [width, modes, eps] : {std::tuple{5, 3, 0.0}, {2, 6, 0.3}}) {
    const Index dim = 40;
    const Index batch = 30;
    const Control control{0.3, 0.05};
    const FrameState start = random_state(dim, width, modes);
    const Matrix& factor = start.factor();
    const Index rows = factor.rows();
    const DenseModel model{Matrix::Identity(rows, modes), start.teacher().strengths()};
    const Matrix error = model.error(factor);
    const Matrix gradient = model.gradient(factor);
    const Matrix weights = 2 * model.risk(factor) * Matrix::Identity(rows, rows) +
                           4 * error.trace() * error + 8 * product(error, error);
    const auto [variances, basis] = eigensystem(
        product(gradient.transpose(), gradient) +
        4.0 * dim / batch / width / width * product(factor.transpose(), product(weights, factor)));
    const GradientNoise noise{variances, dim, batch};
    const auto rotated = [&, &basis = basis](const Vector& values) {
      return product(basis * values.asDiagonal(), basis.transpose());
    };
    const Matrix update =
        control.eta *
        product(
            gradient,
            rotated(noise.moments((1 + control.exponent) / 2, eps * eps).cwiseQuotient(variances)));
    const Matrix moved = factor - update;
    const Matrix gram =
        product(moved.transpose(), moved) - product(update.transpose(), update) +
        control.eta * control.eta * rotated(noise.moments(control.exponent, eps * eps));

    const FrameState next = after(start, 1, {control, eps, batch});
    CHECK(distance(next.alignment(), moved.topRows(modes).transpose()) < 1e-12);
    CHECK(distance(next.gram(), gram) < 1e-12);
  }
}

TEST_CASE("the separated map is the general one") {
  const Teacher teacher(list({0.3, 1, 0.5, 0.05}));
  const Policy policy(Schedule({0, 2}, {0, 1}, {0.01, 0.03}));
  for (const SeparatedState& start :
       {SeparatedState::start(teacher, 300, 2), SeparatedState::start(teacher, 300, 7, 0.1),
        SeparatedState::near_teacher(teacher, 300, list({0.01, 0, 0.002, 0.03})),
        SeparatedState::start(Teacher::power_law(150, 0.5), 5000, 140)}) {
    const MeanFieldOptions options{policy, 1e-3, 100};
    const Index steps = start.width() > 100 ? 5 : 150;
    const MeanFieldPoint fast = solve_mean_field(start, {steps}, options).value().points[0];
    const MeanFieldPoint full = solve_mean_field(start.frame(), {steps}, options).value().points[0];
    CHECK(relative_error(fast.risk, full.risk) < 1e-9);
    CHECK(distance(fast.overlaps, full.overlaps) < 1e-9);
    CHECK(fast.validity.diffusion == doctest::Approx(full.validity.diffusion));
    CHECK(relative_error(after(start, steps, options).risk(), fast.risk) < 1e-12);
  }
}

TEST_CASE("without noise, the map's small steps follow the flow") {
  const FrameState narrow = random_state(30, 4, 3);
  const Index huge = 1'000'000'000'000;
  const FrameState start(narrow.teacher(), 1'000'000, narrow.factor());
  const double exact =
      solve_flow(start, {1}, {Control{0.5}, PowerFilter{0.01}}).value().points[0].risk;
  const auto error = [&](Index steps) {
    return after(start, steps, {Control{0.5, 1.0 / static_cast<double>(steps)}, 0.01, huge})
               .risk() -
           exact;
  };
  CHECK(std::abs((2 * error(400)) - error(200)) < 1e-5); // Euler's error is of first order
}

TEST_CASE("the map keeps null directions null, and names a divergence") {
  const Teacher teacher = Teacher::power_law(2, 1);
  const Matrix column = Random().normal(20, 1);
  const FrameState rank_one = FrameState::from_weights(teacher, 0.1 * column.replicate(1, 3));
  CHECK(singular_values(after(rank_one, 300, {Control{0, 0.01}}).factor())[1] < 1e-14);
  CHECK(after(FrameState::from_weights(teacher, Matrix::Zero(20, 3)), 3, {Control{0}})
            .factor()
            .isZero(0));
  CHECK(after(SeparatedState::start(teacher, 20, 3, 0), 3, {Control{0}}).factor().isZero(0));

  const auto result = solve_mean_field(random_state(20, 3, 2), {0, 100}, {Control{1, 50}});
  CHECK(contains(result.status().message, "diverged at step"));
  CHECK(result.partial().points.size() == 1);
  CHECK_REFUSED(solve_mean_field(SeparatedState::start(teacher, 20, 3, 1e-170), {1}), "1e-50");
  const SeparatedState close =
      SeparatedState::near_teacher(teacher, 30, 1e-6 * teacher.strengths());
  CHECK(contains(
      caveat(solve_mean_field(close, {200}, {Control{1, 0.03}, 0, 4}).value().indicators()),
      "small d"));
  CHECK_REFUSED(solve_mean_field(random_state(10, 9, 2), {1}), "P + k = 11");
  CHECK(contains(
      caveat(
          solve_mean_field(random_state(200, 4, 2), {200}, {Control{0, 0.3}}).value().indicators()),
      "bend"));
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("law");

TEST_CASE("near the teacher, the mean field is within 2 % of training and Volterra within 5 %") {
  const Teacher teacher = Teacher::power_law(128, 0.55);
  const Vector scales = 1e-3 * teacher.strengths();
  const SeparatedState start = SeparatedState::near_teacher(teacher, 10'000, scales);
  for (const Control& control : {Control{0, 0.004}, {0.5, 0.03}, {1, 0.12}}) {
    // One run scatters by 0.2 %.
    const LearningCurve simulated =
        simulate(start.frame(), every_sixty,
                 {.policy = control, .batch = 512, .replicas = 2, .seed = seed()})
            .value();
    const MeanFieldPath map = solve_mean_field(start, every_sixty, {control, 0, 512}).value();
    const VolterraCurve curve = solve_volterra({VolterraModel{teacher, 10'000, 512}, scales},
                                               {every_sixty.begin(), every_sixty.end()}, {control})
                                    .value();
    MESSAGE("a = ", control.exponent, ": mean field ", largest_error(map, simulated), ", Volterra ",
            largest_error(curve, simulated));
    CHECK(largest_error(map, simulated) < 0.02);
    CHECK(largest_error(curve, simulated) < 0.05);
    CHECK(caveat(map.indicators()) + caveat(curve.indicators()) == "");
  }
}

TEST_CASE("from a random start, the mean field is within 3 % of training") {
  const FrameState start = random_state(2000, 8, 4);
  const Control control{0, 0.01};
  const LearningCurve simulated =
      simulate(start, every_sixty,
               {.policy = control, .batch = 4000, .replicas = 8, .seed = seed()})
          .value();
  const double error =
      largest_error(solve_mean_field(start, every_sixty, {control, 0, 4000}).value(), simulated);
  MESSAGE("largest relative error: ", error);
  CHECK(error < 0.03);
}

TEST_SUITE_END();

TEST_CASE("a curve without a caveat is within 10 % of training" * doctest::test_suite("studies")) {
  struct Case {
    Index dim, width, modes;
    double gamma, chi0; ///< the start is random if chi0 is zero
    Index batch;
    Control control;
    Index steps;
  };
  for (const auto& [dim, width, modes, gamma, chi0, batch, control, last] :
       std::vector<Case>{{10'000, 128, 128, 0.55, 1e-3, 512, {0, 0.004}, 600},
                         {10'000, 128, 128, 0.55, 1e-3, 512, {0.5, 0.03}, 600},
                         {10'000, 128, 128, 0.55, 1e-3, 512, {1, 0.12}, 600},
                         {10'000, 32, 32, 1, 1e-3, 256, {1, 0.006}, 2000},
                         {10'000, 32, 32, 1, 1e-3, 256, {0, 0.00125}, 2000},
                         {10'000, 32, 32, 1, 1e-3, 4, {0, 0.001}, 10'000},
                         {2000, 32, 32, 0.3, 0.05, 256, {1, 0.025}, 2000},
                         {2000, 8, 4, 1, 0, 4000, {0, 0.01}, 600},
                         {2000, 8, 4, 1, 0, 4000, {0, 0.05}, 200},
                         {1000, 16, 16, 1, 0, 64, {0.5, 0.01}, 2000},
                         {288, 72, 5, 1, 0, 1024, {1, 0.1}, 300},
                         {288, 72, 5, 1, 0, 1024, {0, 0.02}, 300}}) {
    const Teacher teacher = Teacher::power_law(modes, gamma);
    const FrameState start =
        chi0 > 0 ? SeparatedState::near_teacher(teacher, dim, chi0 * teacher.strengths()).frame()
                 : RandomStart{teacher, dim, width}.draw(seed());
    std::vector<Index> steps;
    for (Index step = last / 10; step <= last; step += last / 10) {
      steps.push_back(step);
    }
    const LearningCurve simulated =
        simulate(start, steps, {.policy = control, .batch = batch, .replicas = 8, .seed = seed()})
            .value();
    const auto report = [&](const std::string& theory, const auto& predicted) {
      const double error = largest_error(predicted, simulated);
      const std::string why = caveat(predicted.indicators());
      MESSAGE(theory, " at d = ", start.dim(), ", B = ", batch, ", a = ", control.exponent, ": ",
              error, " ", why);
      CHECK((error < 0.1 || !why.empty()));
    };
    report("mean field", solve_mean_field(start, steps, {control, 0, batch}).value());
    if (chi0 > 0) {
      report("Volterra",
             solve_volterra({start, batch}, {steps.begin(), steps.end()}, {control}).value());
    }
  }
}
