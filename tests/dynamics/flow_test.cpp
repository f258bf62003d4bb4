#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

FlowOptions power(double exponent, std::optional<double> eps = std::nullopt) {
  return {.policy = Control{.exponent = exponent}, .filter = PowerFilter{eps}};
}

FrameState state_at(const FrameState& start, double time, const FlowOptions& options) {
  Flow flow(start, options);
  while (flow.time() < time) {
    REQUIRE(flow.advance(time));
  }
  return flow.state_at(time);
}

const FrameState reference_start = FrameState::from_weights(
    Teacher(list({1, 0.5})), Matrix{{0.3, -0.1}, {0.1, 0.2}, {0.5, 0.1}, {-0.2, 0.6}});

/// The printed right-hand sides of section 3, for the stacked matrices [Q, M; 0, C].
Matrix printed_slope(const Matrix& stacked, const Vector& strengths, double a, double eps) {
  const Index k = strengths.size();
  const Index width = stacked.rows() - k;
  const auto p = static_cast<double>(width);
  const Matrix q = stacked.topLeftCorner(width, width);
  const Matrix m = stacked.topRightCorner(width, k);
  const Matrix c = stacked.bottomRightCorner(k, k);
  const Matrix lambda = strengths.asDiagonal();
  const Matrix identity = Matrix::Identity(k, k);
  const double tau = (q.trace() / p) - strengths.sum();

  Matrix gamma(width + k, width + k);
  gamma << q, m, m.transpose(), identity;
  Matrix descent(width + k, width);
  descent << 2 / p * (2 / p * q + tau * Matrix::Identity(width, width)),
      -4 / p * product(lambda, m.transpose());
  const Matrix root = muon(gamma, 0.5);
  const Matrix update = product(inverse(root), muon(product(root, descent), a, eps));
  const Matrix u = update.topRows(width);
  const Matrix v = update.bottomRows(k);

  const Matrix half_q = product(q, u) + product(m, v);
  const Matrix half_c = a == 1
                            ? Matrix(4 / p * product(identity - c, product(lambda, c)))   // (3.1)
                            : -product(identity - c, product(v, product(inverse(q), m))); // (3.2)
  Matrix slope(width + k, width + k);
  slope << -half_q - half_q.transpose(), -product(u.transpose(), m) - v.transpose(),
      Matrix::Zero(k, width), half_c + half_c.transpose();
  return slope;
}

} // namespace

TEST_SUITE_BEGIN("dynamics");

TEST_CASE("the flow meets its reference values") {
  CHECK(std::abs(reference_start.risk() - 1.8098375) < 1e-14);
  for (const auto& [a, eps, risk, r1, r2] :
       {std::array{1.0, 0.0, 0.32124642, 0.940369465, 0.532954126},
        {0.5, 0.01, 0.270746512, 0.928280713, 0.739622089},
        {0.0, 0.01, 0.216092509, 0.915214364, 0.927093586}}) {
    const FlowPoint end = solve_flow(reference_start, {1}, power(a, eps)).value().points[0];
    CHECK(std::abs(end.risk - risk) < 1e-8);
    CHECK(distance(end.overlaps, list({r1, r2})) < 1e-8);
  }
}

TEST_CASE("it solves the paper's equations for Q, M and C, (3.1) and (3.2)") {
  const FrameState start = random_state(12, 3, 2);
  const auto stacked = [](const FrameState& state) {
    Matrix matrix(5, 5);
    matrix << state.gram(), state.alignment(), Matrix::Zero(2, 3), state.capture();
    return matrix;
  };
  for (const double a : {0.0, 0.5, 1.0}) {
    const auto slope = [&](double, const Matrix& x) {
      return printed_slope(x, start.teacher().strengths(), a, 0.1);
    };
    CHECK(distance(stacked(state_at(start, 0.8, power(a, 0.1))),
                   integrate(slope, stacked(start), 0.8, 400)) < 1e-8);
  }
}

TEST_CASE("gradient flow follows the closed form of C, also from tiny overlaps") {
  const FrameState start = random_state(50, 4, 3);
  const Matrix x = (start.teacher().strengths() * 2).array().exp().matrix().asDiagonal();
  const Matrix identity = Matrix::Identity(3, 3);
  const Matrix c = start.capture();
  const Matrix printed =
      product(product(x, c), product(inverse(identity + product(product(x, x) - identity, c)), x));
  CHECK(distance(gradient_flow_capture(start, 2), printed) < 1e-12);

  for (const FrameState& state :
       {start, random_state(1'000'000'000, 4, 3), random_state(50, 2, 4, 1e-6)}) {
    for (const double time : {0.5, 3.0, 12.0, 30.0}) {
      CAPTURE(time);
      CHECK(distance(state_at(state, time, power(1)).capture(),
                     gradient_flow_capture(state, time)) < 1e-7);
    }
  }
}

TEST_CASE("it matches a dense d x P integration, with P < k, P > d, d = k and low rank") {
  Random random;
  for (const auto& [dim, width, modes, rank] : {std::array<Index, 4>{15, 5, 3, 5},
                                                {10, 2, 5, 2},
                                                {4, 9, 2, 4},
                                                {3, 2, 3, 2},
                                                {12, 6, 3, 2}}) {
    const DenseModel dense{random.orthonormal(dim, modes),
                           Teacher::power_law(modes, 0.7).strengths()};
    const Matrix weights = random.with_values(dim, width, Vector::LinSpaced(rank, 1.2, 0.4));
    const auto start =
        FrameState::from_weights(Teacher(dense.strengths), weights, dense.directions);
    for (const double a : {0.0, 0.3, 1.0}) {
      CAPTURE(dim);
      CAPTURE(a);
      const auto slope = [&](double, const Matrix& w) -> Matrix {
        return -muon(dense.gradient(w), a, 0.1);
      };
      const Matrix expected = integrate(slope, weights, 1.5, 600);
      const FrameState state = state_at(start, 1.5, power(a, 0.1));
      CHECK(distance(state.gram(), product(expected.transpose(), expected)) < 1e-7);
      CHECK(distance(state.alignment(), product(expected.transpose(), dense.directions)) < 1e-7);
    }
  }
}

TEST_CASE("the stiff solver and its dense output match small explicit steps") {
  const Matrix weights = Random().normal(9, 4) / 3;
  const DenseModel dense{Matrix::Identity(9, 2), list({1, 0.5})};
  const auto slope = [&](double, const Matrix& w) -> Matrix {
    return -muon(dense.gradient(w), 0, 2e-3);
  };
  const auto start = FrameState::from_weights(Teacher(dense.strengths), weights);
  const FlowPath path = solve_flow(start, {0, 1.5, 3, 4.5, 6, 7}, power(0, 2e-3)).value();
  CHECK(path.work.stiff_steps > 50);
  Matrix expected = weights;
  for (std::size_t point = 1; point < 5; ++point) {
    expected = integrate(slope, expected, 1.5, 5000);
    CHECK(std::abs(path.points[point].risk - dense.risk(expected)) < 1e-7);
    CHECK(distance(path.points[point].overlaps, dense.capture(expected).diagonal()) < 1e-7);
  }
}

TEST_CASE("errors fall with the tolerance, against a run in extended precision") {
  FlowOptions options = power(0, 0.01);
  options.precision = Precision::extended;
  options.tolerance = 1e-16;
  const Matrix exact = state_at(reference_start, 3, options).gram();
  options.precision = Precision::float64;
  for (const double tolerance : {1e-5, 1e-7, 1e-9, 1e-11}) {
    options.tolerance = tolerance;
    CHECK(distance(state_at(reference_start, 3, options).gram(), exact) < 100 * tolerance);
  }
}

TEST_CASE("with default settings it does not stall for any exponent, and the risk never rises") {
  std::vector<double> times(61);
  std::ranges::generate(times, [t = -0.5]() mutable { return t += 0.5; });
  for (const FrameState& start :
       {random_state(200, 6, 4), random_state(200, 2, 4), random_state(5, 9, 3)}) {
    for (const double a : {0.0, 0.1, 0.25, 0.5, 0.75, 1.0}) {
      const FlowPath path = solve_flow(start, times, power(a)).value();
      CHECK(path.work.evaluations < 200'000);
      CHECK(std::ranges::adjacent_find(path.points, [](const FlowPoint& x, const FlowPoint& y) {
              return y.risk > x.risk + 1e-12;
            }) == path.points.end());
    }
  }
}

TEST_CASE("far past convergence it ends at the limit") {
  for (const double a : {0.0, 0.5, 1.0}) {
    CAPTURE(a);
    for (const Index width : {4, 6}) {
      const FlowPath path = solve_flow(random_state(200, width, 4), {1e15}, power(a)).value();
      CHECK(path.points[0].risk < 1e-13);
      CHECK(distance(path.points[0].overlaps, Vector::Ones(4)) < 1e-9);
      CHECK(path.settled_at);
    }
    // One neuron takes mode 1, with the eigenvalue s that minimises (s - 1)^2 + (s - 3/2)^2 / 2.
    const FrameState narrow = state_at(random_state(200, 1, 2), 1e15, power(a));
    CHECK(std::abs(narrow.gram()(0, 0) - (7.0 / 6)) < 1e-6);
    CHECK(distance(narrow.overlaps(), list({1, 0})) < 1e-9);
  }
}

TEST_CASE("a saddle is not mistaken for the limit, and rest stays rest") {
  const Teacher teacher(list({1, 0.5}));
  const auto end_overlaps = [&](const Matrix& weights, double a) {
    return state_at(FrameState::from_weights(teacher, weights), 1e9, power(a)).overlaps();
  };
  CHECK(distance(end_overlaps(list({1e-30, 0.9, 0.1}), 1), list({1, 0})) < 1e-9);
  CHECK(distance(end_overlaps(list({0, 0.9, 0.1}), 0), list({0, 1})) < 1e-9);
  for (const double a : {0.0, 0.5, 1.0}) {
    CHECK(distance(end_overlaps(Matrix::Zero(3, 2), a), list({0, 0})) == 0);
    CHECK(distance(end_overlaps(Matrix{{std::sqrt(2), 0}, {0, 1}, {0, 0}}, a), list({1, 1})) <
          1e-12);
  }
}

TEST_CASE("a rank-deficient start keeps its rank") {
  const auto start = FrameState::from_weights(Teacher::power_law(4, 1),
                                              Random().with_values(20, 6, list({0.5, 0.2})));
  const FrameState end = state_at(start, 200, power(0));
  CHECK(distance(end.overlaps(), list({1, 1, 0, 0})) < 1e-6);
  CHECK(singular_values(end.factor())[2] < 1e-14);
}

TEST_CASE("a direction that collapses leaves the span, and its return is not trusted") {
  // At a = 0 both singular values fall at unit speed, and the smaller is gone by t = 2.
  const Matrix basis = Random().orthonormal(4, 2);
  const auto start =
      FrameState::from_weights(Teacher(list({1, 0.5})), basis * list({12, 1.5}).asDiagonal());
  for (const double tolerance : {1e-7, 1e-9, 1e-11}) {
    FlowOptions options = power(0);
    options.tolerance = tolerance;
    const auto result = solve_flow(start, {4, 30}, options);
    CHECK(result.status().code == Status::Code::unresolved);
    REQUIRE(result.partial().points.size() == 1);
    CHECK(distance(result.partial().points[0].overlaps, basis.col(0).head(2).cwiseAbs2()) < 0.03);
  }
}

TEST_CASE("changing the units of mu only rescales the flow") {
  const FrameState start = random_state(200, 6, 4);
  for (const double a : {0.0, 0.5, 1.0}) {
    const FrameState expected = state_at(start, 4, power(a));
    for (const double unit : {1e-40, 1e-9, 1e12}) {
      const FrameState scaled(Teacher(unit * start.teacher().strengths()), 200,
                              std::sqrt(unit) * start.factor());
      const FrameState end = state_at(scaled, 4 * std::pow(unit, (1 - (3 * a)) / 2), power(a));
      CHECK(distance(end.gram() / unit, expected.gram()) < 1e-6);
      CHECK(distance(end.overlaps(), expected.overlaps()) < 1e-6);
    }
  }
}

TEST_CASE("schedules, callbacks and custom filters drive it") {
  const FrameState start = random_state(30, 4, 2);
  const Matrix chained = state_at(state_at(start, 0.4, power(1, 0.05)), 0.6, power(0, 0.05)).gram();
  FlowOptions options = power(0, 0.05);
  options.policy = Schedule({0.4, 0.4}, {1, 0});
  CHECK(distance(state_at(start, 1, options).gram(), chained) < 1e-8);

  options.policy = Schedule({0, 1}, {1, 0});
  const DenseModel dense{Matrix::Identity(6, 2), start.teacher().strengths()};
  const auto ramp = [&](double t, const Matrix& y) -> Matrix {
    return -muon(dense.gradient(y), 1 - t, 0.05);
  };
  CHECK(distance(state_at(start, 1, options).factor(), integrate(ramp, start.factor(), 1, 500)) <
        1e-7);

  options.policy = Policy([](double, const Policy::CurrentState& state) {
    return Control{.exponent = 1 / (1 + state().risk())};
  });
  options.filter = CustomFilter{[](double s, double a) { return s / (a + s); }};
  const auto closed_loop = [&](double, const Matrix& y) -> Matrix {
    return -map_values(dense.gradient(y),
                       [&](double s) { return s / ((1 / (1 + dense.risk(y))) + s); });
  };
  CHECK(distance(state_at(start, 1, options).factor(),
                 integrate(closed_loop, start.factor(), 1, 200)) < 1e-7);
}

TEST_CASE("at eps = 0 a sliding flow says that it stalled, and keeps what it had") {
  const auto result = solve_flow(random_state(200, 6, 4), {0, 30}, power(0, 0));
  CHECK(result.status().code == Status::Code::stalled);
  CHECK(solve_flow(random_state(60, 12, 3, 0.1), {4}, {Control{0}, PowerFilter{0}, 1e-7})
            .partial()
            .work.evaluations < 200'000);
  CHECK(contains(result.status().message, "raise eps"));
  CHECK(result.partial().points.size() == 1);
  CHECK_THROWS_AS(static_cast<void>(result.value()), ComputationFailed);
}

TEST_CASE("bad flow input is named") {
  CHECK_REFUSED(solve_flow(random_state(9, 3, 2, 1e-170), {1}), "1e-50");
  CHECK_REFUSED(solve_flow(reference_start, {}), "times");
  CHECK_REFUSED(solve_flow(reference_start, {2, 1}), "1 follows 2");
  CHECK_REFUSED(solve_flow(reference_start, {NAN}), "times");
  CHECK_REFUSED(solve_flow(reference_start, {1}, {.tolerance = 0}), "tolerance");
  CHECK_REFUSED(Flow(reference_start, {}).state_at(1), "time");
}
