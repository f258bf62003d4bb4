#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

double newton_schulz(double value) {
  for (int round = 0; round < 5; ++round) {
    value = (3.4445 * value) - (4.7750 * std::pow(value, 3)) + (2.0315 * std::pow(value, 5));
  }
  return value;
}

} // namespace

TEST_SUITE_BEGIN("model");

TEST_CASE("filters give the SVD's answer on thin, wide and rank-deficient shapes") {
  Random random;
  for (const auto& [rows, cols, rank] : {std::array<Index, 3>{256, 9, 9},
                                         {9, 256, 9},
                                         {1, 20, 1},
                                         {20, 1, 1},
                                         {1, 1, 1},
                                         {40, 12, 5},
                                         {33, 33, 1}}) {
    CAPTURE(rows);
    CAPTURE(cols);
    const Matrix g = random.with_values(rows, cols, Vector::LinSpaced(rank, 3, 0.4));
    for (const Precision precision : {Precision::float32, Precision::float64}) {
      const double tolerance = precision == Precision::float32 ? 2e-5 : 1e-13;
      for (const double a : {0.0, 0.25, 0.5, 1.0}) {
        for (const double eps : {0.0, 0.3, 50.0, 1e4}) {
          const Matrix expected = muon(g, a, eps);
          // A large eps takes the series, which is cut at 1e-12.
          CHECK(distance(apply_filter(PowerFilter{eps}, g, a, precision), expected) <
                (tolerance + (eps > 1 ? 1e-12 : 0)) * expected.norm());
        }
      }
      const auto map = [](double value, double a) { return std::tanh(value) + a; };
      CHECK(distance(apply_filter(CustomFilter{map}, g, 0.5, precision),
                     map_values(g, [&](double value) { return map(value, 0.5); })) < tolerance);
      CHECK(distance(apply_filter(NewtonSchulzFilter{}, g, 0, precision),
                     map_values(g / g.norm(), newton_schulz)) < 10 * tolerance);
    }
  }
}

TEST_CASE("a zero gradient gives a zero update") {
  const Matrix zero = Matrix::Zero(7, 3);
  for (const Precision precision : {Precision::float32, Precision::float64, Precision::extended}) {
    for (const Filter& filter :
         std::vector<Filter>{PowerFilter{}, PowerFilter{0.1}, NewtonSchulzFilter{},
                             CustomFilter{[](double, double) { return 1; }}}) {
      for (const double a : {0.0, 0.5, 1.0}) {
        CHECK(distance(apply_filter(filter, zero, a, precision), zero) == 0);
      }
    }
  }
}

TEST_CASE("filters have no absolute scale") {
  const Matrix g = Random().normal(30, 6);
  for (const auto& [scale, precision] : {std::pair{1e-10, Precision::float32},
                                         {1e-30, Precision::float32},
                                         {1e30, Precision::float32},
                                         {1e-10, Precision::float64},
                                         {1e-30, Precision::float64},
                                         {1e-250, Precision::float64},
                                         {1e250, Precision::float64}}) {
    CAPTURE(scale);
    const double tolerance = precision == Precision::float32 ? 2e-5 : 1e-12;
    for (const double a : {0.0, 0.5, 1.0}) {
      CHECK(distance(apply_filter(PowerFilter{}, scale * g, a, precision) / std::pow(scale, a),
                     muon(g, a)) < tolerance);
    }
    CHECK(distance(apply_filter(NewtonSchulzFilter{}, scale * g, 0, precision),
                   apply_filter(NewtonSchulzFilter{}, g, 0)) < tolerance);
  }
}

TEST_CASE("singular values from 1 to 1e-14 are mapped down to the rank cut, and no further") {
  Random random;
  const Vector values =
      Vector::LinSpaced(15, 0, -14).unaryExpr([](double x) { return std::pow(10, x); });
  const Matrix left = random.orthonormal(60, 20);
  const Matrix right = random.orthonormal(20, 20);
  const Matrix g = product(left.leftCols(15) * values.asDiagonal(), right.leftCols(15).transpose());
  for (const auto& [precision, unit, accuracy] :
       {std::tuple{Precision::float64, 0x1p-52, 1e-9}, {Precision::float32, 0x1p-23, 1e-3}}) {
    const double cut = 16 * unit * g.norm();
    for (const double a : {0.0, 0.5}) {
      const Matrix result = apply_filter(PowerFilter{}, g, a, precision);
      for (Index j = 0; j < 20; ++j) {
        CAPTURE(j);
        const bool kept = j < 15 && values[j] > cut;
        const Vector expected = (kept ? std::pow(values[j], a) : 0) * left.col(j);
        // Rounding the input alone turns the weakest kept vector by unit / its value.
        const double weakest = values[kept ? j : (values.array() > cut).count() - 1];
        CHECK(distance(product(result, right.col(j)), expected) <
              accuracy + (unit * std::pow(weakest, a - 1)));
      }
    }
    CHECK((singular_values(apply_filter(PowerFilter{}, g, 0, precision)).array() > 0.5).count() ==
          (values.array() > cut).count());
  }
}

TEST_CASE("bad filter input is named") {
  Matrix g = Matrix::Ones(3, 2);
  CHECK_REFUSED(apply_filter(PowerFilter{}, g, 1.5), "exponent");
  CHECK_REFUSED(apply_filter(PowerFilter{-1}, g, 0), "eps");
  CHECK_REFUSED(apply_filter(CustomFilter{}, g, 0), "no function");
  CHECK_REFUSED(apply_filter(CustomFilter{[](double, double) { return NAN; }}, g, 0), "to nan");
  g(1, 0) = HUGE_VAL;
  CHECK_REFUSED(apply_filter(PowerFilter{}, g, 0), "row 2, column 1 is inf");
}

TEST_CASE("a schedule is linear between rows, flat outside, and jumps at a repeated time") {
  const Policy policy(Schedule::parse("T;a\n1;1\n3;0,5\n3;0\n", "file"), {.eta = 0.25});
  for (const auto& [time, a] : {std::pair{0.0, 1.0}, {2, 0.75}, {3, 0}, {9, 0}}) {
    CHECK(policy.at(time, {}).exponent == a);
    CHECK(policy.at(time, {}).eta == 0.25);
  }
  CHECK(policy.next_breakpoint(1) == 3);
  CHECK_FALSE(policy.constant_exponent());
  CHECK(Schedule::parse("# eta t\n0.1 0\n0.3 2\n", "file").at(1).eta == doctest::Approx(0.2));
}

TEST_CASE("a bad schedule or callback is named") {
  CHECK_REFUSED(Schedule::parse("0,1\n2,0\n", "file"), "needs a header");
  CHECK_REFUSED(Schedule::parse("t,alpha\n0,1\n", "file"), "'alpha'");
  CHECK_REFUSED(Schedule::parse("a,eta\n0,1\n", "file"), "needs the column t");
  CHECK_REFUSED(Schedule::parse("t,a\n0,1\n1,2\n", "file"), "row 2, exponent");
  CHECK_REFUSED(Schedule::parse("t,a\n2,1\n1,0\n", "file"), "row 2, t");
  CHECK_REFUSED(Policy([](double, const auto&) { return Control{.eta = -1}; }).at(0, {}), "eta");
}
