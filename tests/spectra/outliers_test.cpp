#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

/// Spikes theta in a semicircle on [-2, 2]: K(z) = diag(theta) + g(z), with g its Cauchy transform.
MatrixEquation spiked_wigner(const Vector& spikes) {
  const Matrix one = Matrix::Identity(spikes.size(), spikes.size());
  return {[=](double z) -> Matrix {
            return Matrix(spikes.asDiagonal()) + (z - std::sqrt((z * z) - 4)) / 2 * one;
          },
          [=](double z) -> Matrix { return (1 - (z / std::sqrt((z * z) - 4))) / 2 * one; }};
}

} // namespace

TEST_SUITE_BEGIN("spectra");

TEST_CASE("a user's own K gives the BBP roots and residues, with multiplicity") {
  const Vector spikes = list({2, 4, 0.5, 2});
  const Spectrum spectrum = outlier_spectrum(spiked_wigner(spikes), Matrix::Identity(4, 4), 2.01);
  CHECK(distance(each_outlier(spectrum, &Outlier::value), list({4.25, 2.5, 2.5})) < 1e-13);
  CHECK(distance(each_outlier(spectrum, &Outlier::residue), list({15.0 / 16, 0.75, 0.75})) < 1e-12);
  CHECK(spectrum.branch(1) == spectrum.outliers.data());
  CHECK(spectrum.branch(2) == nullptr);
  CHECK(distance(spectrum.outliers[1].teacher_mass + spectrum.outliers[2].teacher_mass,
                 list({0.75, 0, 0, 0.75})) < 1e-12);
}

TEST_CASE("margins of a user's own K give contact times and their directions") {
  const Matrix teacher = Matrix::Ones(1, 1);
  const auto margins = [&](double t) {
    return outlier_spectrum(spiked_wigner(list({4 * std::sin(t)})), teacher, 2.5).margins;
  };
  CrossingTracker tracker;
  for (const double t : {0, 1, 2, 3}) {
    tracker.observe(t, margins(t), margins);
  }
  const std::vector<Crossing>& crossings = tracker.crossings()[0];
  REQUIRE(crossings.size() == 2);
  CHECK((crossings[0].outward && !crossings[1].outward));
  CHECK(distance(list({exit_time(crossings, 3), entry_time(crossings, 3)}),
                 std::asin(0.5) * list({1, 5})) < 1e-6);
}

TEST_CASE("a K that breaks the rules is refused") {
  const auto constant = [](const Matrix& value) { return [=](double) { return value; }; };
  MatrixEquation lopsided(constant(Matrix{{1, 2}, {0, 1}}), constant(Matrix::Zero(2, 2)));
  CHECK_REFUSED(find_roots(lopsided, 0, 5), "symmetric");
  MatrixEquation rising([](double z) { return Matrix{{(2 * z) - 1}}; }, constant(Matrix{{2}}));
  CHECK_THROWS_AS(static_cast<void>(find_roots(rising, 0, 5)), ComputationFailed);
}
