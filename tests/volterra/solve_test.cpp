#include "support/testing.hpp"
#include "volterra/mode_solver.hpp"

#include <numbers>

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

VolterraProblem power_law(Index modes, double gamma, Index dim, Index batch, double eps = 0) {
  const Teacher teacher = Teacher::power_law(modes, gamma);
  return {VolterraModel{teacher, dim, batch, eps}, 1e-3 * teacher.strengths()};
}

VolterraPoint at_tau(const VolterraProblem& problem, const Control& control, double tau) {
  return solve_volterra(problem, {tau}, {control, Clock::tau, 1e-10}).value().points[0];
}

/// (6.10) for every mode by Runge and Kutta, in the steps. It returns chi, then t and tau.
Vector plain_solution(const VolterraProblem& problem, const Policy& policy, double steps,
                      int pieces) {
  const VolterraModel& model = *problem.model();
  const Index modes = model.teacher.modes();
  const auto slope = [&](double, const Matrix& state) -> Matrix {
    const auto [exponent, eta, filter] = policy.at(state(modes), {});
    const Vector scales = state.topRows(modes);
    const double risk = 2 * model.teacher.strengths().dot(scales);
    const double speed = eta * std::pow(risk, (exponent - 1) / 2);
    const auto [drift, volatility] = model.coefficients(exponent, risk);
    Vector change(modes + 2);
    change << speed * (speed * risk * volatility - 2 * drift.cwiseProduct(scales)), eta, speed;
    return change;
  };
  Vector start(modes + 2);
  start << problem.start(), 0, 0;
  return integrate(slope, start, steps, pieces);
}

} // namespace

TEST_SUITE_BEGIN("volterra");

TEST_CASE("both solvers match the closed form of two modes at a = 1") {
  const Vector drift = list({2, 0.3});
  const Vector volatility = list({0.7, 0.4});
  const Vector weights = list({1, 3});
  const Vector start = list({0.2, 0.1});
  const Control control{1, 0.2};
  // chi' = A chi, and exp(A t) of a 2 x 2 matrix follows from its trace and determinant.
  const Matrix rates =
      control.eta * volatility * weights.transpose() - Matrix(2 * drift.asDiagonal());
  const double mean = rates.trace() / 2;
  const Matrix rest = rates - mean * Matrix::Identity(2, 2);
  const double split = std::sqrt((rest(0, 0) * rest(0, 0)) + (rest(0, 1) * rest(1, 0)));
  const double end = 6;
  const Vector exact =
      std::exp(mean * end) *
      (std::cosh(split * end) * start + std::sinh(split * end) / split * product(rest, start));

  const VolterraProblem problem({drift, volatility}, weights, start);
  for (const Precision precision : {Precision::float64, Precision::extended}) {
    const double tolerance = precision == Precision::float64 ? 1e-7 : 1e-14;
    const VolterraCurve curve =
        solve_volterra(problem, {end / control.eta}, {control, Clock::steps, tolerance, precision})
            .value();
    CHECK(std::abs(curve.points[0].risk - weights.dot(exact)) < curve.points[0].error);
    CHECK(relative_error(curve.points[0].risk, weights.dot(exact)) < 5 * tolerance);
    CHECK(distance(curve.last->scales(), exact) < tolerance);
  }
  const GridSolution grid =
      solve_by_product_integration(problem.equation(control), end, 8000).value();
  CHECK(relative_error(grid.risk[8000], weights.dot(exact)) < 1e-7);

  const double limit = problem.stability_limit(1);
  CHECK(limit == doctest::Approx(1 / weights.dot(volatility.cwiseQuotient(2 * drift))));
  CHECK(at_tau(problem, {1, 0.99 * limit}, 1e4).risk < 1e-9);
  const auto unstable = solve_volterra(problem, {1e4, 1e9}, {Control{1, 1.01 * limit}});
  CHECK(unstable.status().code == Status::Code::diverged);
  CHECK(unstable.partial().points.at(0).risk > 1e9);
}

TEST_CASE("the two solvers agree, and each converges at its order") {
  const VolterraProblem problem = power_law(40, 1, 2000, 64);
  for (const Control& control : {Control{0, 0.002}, {0.5, 0.02}, {1, 0.03}}) {
    CAPTURE(control.exponent);
    const double end = 2 / problem.model()->coefficients(control.exponent).drift[0];
    const VolterraPoint exact = at_tau(problem, control, end);
    const auto on_grid = [&](Index intervals) {
      return solve_by_product_integration(problem.equation(control), end, intervals).value();
    };
    const auto error = [&](const GridSolution& grid) {
      return relative_error(grid.risk(Eigen::last), exact.risk);
    };
    const GridSolution fine = on_grid(2000);
    CHECK(error(fine) < 1e-6);
    CHECK(error(fine) < 1.1 * fine.error);
    CHECK(relative_error(fine.time(Eigen::last), exact.time) < 1e-6);
    CHECK(std::abs(std::log2(error(on_grid(100)) / error(on_grid(200))) - 2) < 0.02);

    const Policy policy(control);
    const auto forced = [&](int order, int steps) {
      detail::ModeSolver<long double> solver(problem.system(), policy, {.in_tau = true});
      for (int step = 0; step < steps; ++step) {
        solver.force_step(end / steps, order);
      }
      return solver.risk();
    };
    for (const int order : {1, 2, 3, 4}) {
      const double ratio =
          (forced(order, 64) - forced(order, 128)) / (forced(order, 128) - forced(order, 256));
      CHECK(std::abs(std::log2(ratio) - order) < 0.1);
    }
  }
}

TEST_CASE("product integration solves Abel's equation") {
  // q = 1 + int q(u) / sqrt(tau - u) du has the solution exp(pi tau) erfc(-sqrt(pi tau)).
  const VolterraEquation abel{
      [](double) { return 1; }, [](double tau) { return 1 / std::sqrt(tau); }, {1, 1}};
  const double pi = std::numbers::pi;
  CHECK(relative_error(solve_by_product_integration(abel, 1, 4000).value().risk[4000],
                       std::exp(pi) * std::erfc(-std::sqrt(pi))) < 1e-5);
  CHECK(!solve_by_product_integration(abel, 100, 4).ok());
}

TEST_CASE("schedules, eps and compression match plain integration of every mode") {
  const Policy ramp(Schedule({0, 100}, {0.9, 0.1}, {0.05, 0.001}));
  for (const auto& [modes, eps, policy] :
       {std::tuple{300, 0.0, ramp}, {6, 0.02, ramp}, {200, 0.002, Control{0.3, 0.01}}}) {
    CAPTURE(modes);
    const VolterraProblem problem = power_law(modes, 0.7, 3000, 100, eps);
    const Vector plain = plain_solution(problem, policy, 400, 150);
    const VolterraCurve curve = solve_volterra(problem, {400}, {policy}).value();
    const Vector ratios = curve.last->scales().cwiseQuotient(plain.head(modes));
    CHECK(distance(ratios, Vector::Ones(modes)) < 1e-5);
    CHECK(relative_error(curve.points[0].time, plain[modes]) < 1e-9);
    CHECK(relative_error(curve.points[0].tau, plain[modes + 1]) < 1e-6);
    CHECK(solve_volterra(problem, {plain[modes]}, {policy, Clock::time}).value().points[0].step ==
          doctest::Approx(400));
  }
}

TEST_CASE("a jump in a schedule is a restart, and a user's coefficients are a model's") {
  const VolterraProblem problem = power_law(500, 1, 5000, 200);
  const Policy jump(Schedule({20, 20}, {1, 0}, {0.1, 0.01}));
  const Vector middle = solve_volterra(problem, {200}, {Control{1, 0.1}}).value().last->scales();
  const VolterraProblem rest(problem.model()->coefficients(0),
                             2 * problem.model()->teacher.strengths(), middle);
  CHECK(relative_error(solve_volterra(problem, {700}, {jump}).value().points[0].risk,
                       solve_volterra(rest, {500}, {Control{0, 0.01}}).value().points[0].risk) <
        1e-6);
  CHECK_REFUSED(solve_volterra(rest, {1}, {jump}), "one exponent");
  CHECK_REFUSED(solve_volterra(problem, {1}, {jump, Clock::tau}), "constant");
}

TEST_CASE("random problems end at their noise floor, within the error estimate") {
  Random random;
  for (int trial = 0; trial < 40; ++trial) {
    const Index modes = std::lround(std::exp(random.uniform(0, 8)));
    VolterraModel model{Teacher::power_law(modes, random.uniform(0, 3)),
                        modes * random.between(1, 100), random.between(1, 5000)};
    const Vector start = 1e-3 * model.teacher.strengths();
    const double exponent = random.uniform(0, 0.9);
    const double floor = start.squaredNorm() * std::exp(random.uniform(-5, 10));
    if (trial % 4 == 0) { // up to the size of the noise at the floor
      model.eps = std::sqrt(800 * floor / static_cast<double>(model.batch)) *
                  std::exp(random.uniform(-8, 0));
    }
    const VolterraProblem problem(model, start);
    const Control control{exponent, problem.eta_for_floor(exponent, floor)};
    CAPTURE(trial);
    const std::vector<double> steps{10, 1e3, 1e5, 1e7, 1e30};
    const VolterraCurve curve = solve_volterra(problem, steps, {control}).value();
    const VolterraCurve finer =
        solve_volterra(problem, steps, {control, Clock::steps, 1e-10}).value();
    for (std::size_t i = 0; i < steps.size(); ++i) {
      CHECK(std::abs(curve.points[i].risk - finer.points[i].risk) < 2 * curve.points[i].error);
    }
    CHECK(relative_error(curve.points.back().risk, floor) < 1e-4);
    CHECK(relative_error(problem.noise_floor(control), floor) < 1e-4);
  }
}

TEST_CASE("compression stays right where the slowest modes have no weight") {
  const Vector drift = Vector::LinSpaced(1000, 1, 10);
  const Vector start = (drift.array() > 5).cast<double>();
  const VolterraProblem problem({drift, Vector::Zero(1000)}, Vector::Ones(1000), start);
  CHECK(relative_error(at_tau(problem, {1, 1}, 10).risk,
                       start.dot((-20 * drift).array().exp().matrix())) < 1e-6);
}

TEST_CASE("a risk that underflows hides neither a bias nor the rest of a schedule") {
  CHECK(contains(caveat(solve_volterra(power_law(1, 1, 10'000, 1024), {1e5}, {Control{1, 0.03}})
                            .value()
                            .indicators()),
                 "bias"));
  const VolterraProblem problem = power_law(4, 0, 1000, 1024);
  const Policy late(Schedule({1e4, 1e4}, {1, 0}, {0.1, 0.004}));
  CHECK(solve_volterra(problem, {1e6}, {late}).status().code == Status::Code::unresolved);
  CHECK(!best_for_horizon(problem, 1e6, {.exponent = 1}).ok());
}

TEST_CASE("without noise the risk reaches zero in finite time, and stays there") {
  const VolterraProblem problem({list({0.5}), list({0})}, list({1}), list({4}));
  const auto points = solve_volterra(problem, {3, 5}, {Control{0, 1}}).value().points;
  CHECK(points[0].risk == doctest::Approx(0.25)); // sqrt(q) = 2 - t/2
  CHECK(points[1].risk == 0);
}

TEST_CASE("a Volterra state goes to a frame state and back, whatever the neurons' rotation") {
  const VolterraProblem problem = power_law(7, 1, 500, 100);
  const VolterraCurve curve = solve_volterra(problem, {300}, {Control{0.5, 0.002}}).value();
  const Vector scales = curve.last->scales();
  const FrameState frame = curve.last->frame();
  const FrameState rotated(frame.teacher(), 500,
                           product(frame.factor(), Random().orthonormal(7, 7)));
  CHECK(distance(mode_scales(rotated), scales) < 1e-14);
  CHECK(frame.risk() == doctest::Approx(curve.points[0].risk + scales.squaredNorm() +
                                        (scales.sum() * scales.sum() / 2)));
  CHECK(weight_spectrum(frame).outliers.size() == 7);

  const VolterraProblem far(random_state(500, 7, 7), 100);
  CHECK(contains(caveat(solve_volterra(far, {0}).value().indicators()), "excess of the risk"));
  CHECK_REFUSED(mode_scales(random_state(50, 4, 3)), "one neuron for each mode");
}

TEST_CASE("solved curves have the predicted exponents") {
  for (const double zeta : {2.5, 3.0, 4.0}) {
    const VolterraProblem problem = power_law(30'000, zeta, 1'000'000'000'000, 1'000'000'000'000);
    const PowerLaws laws{zeta, zeta};
    for (const double exponent : {0.0, 0.5, 1.0}) {
      CAPTURE(zeta);
      CAPTURE(exponent);
      // While the front moves from mode 100 to mode 1000, without noise to speak of.
      const Vector drift = problem.model()->coefficients(exponent).drift;
      const auto curve = solve_volterra(problem, {1 / drift[100], 1 / drift[1000]},
                                        {Control{exponent, 1e-60}, Clock::tau})
                             .value();
      const double decay = std::log(curve.points[0].risk / curve.points[1].risk) /
                           std::log(drift[100] / drift[1000]);
      CHECK(relative_error(decay, laws.risk_decay(exponent)) < 0.02);
      CHECK(curve.last->front().value().whole.laws.zeta == doctest::Approx(zeta));

      const auto steps_to = [&](double risk) {
        return best_for_target(problem, risk, {.exponent = exponent}).value().steps;
      };
      const double cost = std::log10(steps_to(1e-17) / steps_to(1e-14)) / 3;
      MESSAGE("decay ", decay, " for ", laws.risk_decay(exponent), "; cost ", cost, " for ",
              laws.balanced_cost(exponent));
      CHECK(std::abs(cost - laws.balanced_cost(exponent)) < 0.05);
    }
  }
}

TEST_CASE("the best constant beats a grid, and horizon and target are two views of it") {
  const VolterraProblem problem = power_law(64, 0.75, 4000, 512);
  const BestConstant best = best_for_horizon(problem, 1500).value();
  double least = HUGE_VAL;
  for (const double exponent : Vector::LinSpaced(11, 0, 1).eval()) {
    for (double eta = 1e-4; eta < 1; eta *= 1.1) {
      const auto result = solve_volterra(problem, {1500}, {Control{exponent, eta}});
      least = result.ok() ? std::min(least, result.value().points[0].risk) : least;
    }
  }
  CHECK(best.risk <= least);
  CHECK(best.risk > 0.98 * least);
  CHECK(relative_error(best_for_target(problem, best.risk).value().steps, 1500) < 1e-4);
  CHECK(!best_for_target(problem, 1e-9, {0, 0.01}).ok());
}
