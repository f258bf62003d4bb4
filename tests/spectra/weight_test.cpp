#include "support/testing.hpp"

#include <numeric>

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

constexpr std::array both_methods{OutlierMethod::reduced_equation, OutlierMethod::diagonalization};

} // namespace

TEST_SUITE_BEGIN("spectra");

TEST_CASE("the weight spectrum meets its reference values") {
  Matrix alignment(36, 2);
  Vector bulk(36);
  for (int j = 1; j <= 36; ++j) {
    bulk[j - 1] = 0.01 * (1 + (j / 36.0));
    alignment.row(j - 1) << 0.4, 0.05 + (j % 2 == 0 ? 0.2 : -0.2);
  }
  const Matrix gram = Matrix(36 * bulk.asDiagonal()) + product(alignment, alignment.transpose());
  const auto state = FrameState::from_moments(Teacher(list({1, 0.5})), 72, gram, alignment);
  CHECK(std::abs(state.risk() - 1.21352164) < 1e-8);
  for (const OutlierMethod method : both_methods) {
    const Spectrum spectrum = weight_spectrum(state, method);
    CHECK(distance(list(spectrum.edges), list({bulk[0], 0.02})) < 1e-12);
    CHECK(std::abs(spectrum.threshold - 0.02044586) < 1e-8);
    REQUIRE(spectrum.outliers.size() == 2);
    const Matrix expected{{0.17852324, 0.88994839}, {0.05451715, 0.69536874}};
    for (Index mode = 0; mode < 2; ++mode) {
      const Outlier& outlier = spectrum.outliers[mode];
      CHECK(outlier.mode == mode);
      CHECK(distance(list({outlier.value, outlier.teacher_mass[mode]}),
                     expected.row(mode).transpose()) < 1e-8);
    }
  }
}

TEST_CASE("roots and residues equal a dense eigendecomposition") {
  Random random;
  std::size_t roots = 0;
  for (int trial = 0; trial < 300; ++trial) {
    CAPTURE(trial);
    const Index dim = random.between(2, 60);
    const Index width = random.between(1, 60);
    const Index modes = random.between(1, std::min<Index>(dim, 7));
    const Matrix directions = random.orthonormal(dim, modes);
    const Matrix weights =
        std::pow(10, random.uniform(-3, 0)) * random.normal(dim, width) +
        product(directions, random.normal(modes, 1).asDiagonal() * random.normal(modes, width));
    const auto state = FrameState::from_weights(Teacher::power_law(modes, 1), weights, directions);
    const auto dense =
        eigensystem(product(weights, weights.transpose()) / static_cast<double>(width));
    const Matrix masses = product(directions.transpose(), dense.vectors).cwiseAbs2();
    const Matrix outside = weights - product(directions, product(directions.transpose(), weights));
    const double edge = std::pow(singular_values(outside)[0], 2) / static_cast<double>(width);

    for (const OutlierMethod method : both_methods) {
      const Spectrum spectrum = weight_spectrum(state, method);
      CHECK((dim == modes ? spectrum.edges.empty()
                          : relative_error(spectrum.edges.back(), edge) < 1e-9));
      REQUIRE(std::ssize(spectrum.outliers) == (dense.values.array() > spectrum.threshold).count());
      for (Index j = 0; j < std::ssize(spectrum.outliers); ++j) {
        const Outlier& outlier = spectrum.outliers[j];
        CHECK(std::abs(outlier.value - dense.values[j]) < 1e-12 * dense.values[0]);
        CHECK(distance(outlier.teacher_mass, masses.col(j)) < 1e-9);
        CHECK(std::abs(outlier.residue - masses.col(j).sum()) < 1e-9);
      }
      for (Index mode = 0; mode < modes; ++mode) {
        CHECK((spectrum.margins[mode] > 0) ==
              (std::ranges::count(spectrum.outliers, mode, &Outlier::mode) == 1));
      }
      roots += spectrum.outliers.size();
    }
  }
  CHECK(roots > 1000);
}

TEST_CASE("labels follow the residues, not the order of the values") {
  const Matrix weights{{1, 0, 0}, {0, 3, 0}, {0.1, 0, 0.1}, {0, 0.1, 0}, {0, 0, 0.1}};
  const Spectrum spectrum =
      weight_spectrum(FrameState::from_weights(Teacher(list({1, 0.5})), weights));
  REQUIRE(spectrum.outliers.size() == 2);
  CHECK(spectrum.outliers[0].mode == 1);
  CHECK(spectrum.outliers[1].mode == 0);
}

TEST_CASE("degenerate states have an answer") {
  const Teacher teacher(list({1, 1, 1}));
  for (const OutlierMethod method : both_methods) {
    const auto spectrum_of = [&](const Matrix& weights) {
      return weight_spectrum(FrameState::from_weights(teacher, weights), method);
    };
    const Spectrum zero = spectrum_of(Matrix::Zero(6, 2));
    CHECK((zero.edges.empty() && zero.outliers.empty()));
    CHECK(distance(zero.margins, -Vector::Ones(3)) == 0);

    const Spectrum collapsed = spectrum_of(Matrix::Identity(6, 2));
    CHECK(collapsed.edges.empty());
    CHECK(collapsed.outliers.size() == 2);
    CHECK(collapsed.margins[2] == -1);

    // Each mode leans on a bulk direction of its own: a triple root, with residue 4/5, over a flat
    // bulk.
    Matrix leaning = Matrix::Zero(8, 5);
    leaning.topLeftCorner(3, 3) = 2 * Random().orthonormal(3, 3);
    leaning.bottomRows(5).setIdentity();
    const Spectrum triple = spectrum_of(leaning);
    REQUIRE(triple.outliers.size() == 3);
    CHECK(distance(triple.teacher_mass.leftCols(3).rowwise().sum(), Vector::Constant(3, 0.8)) <
          1e-9);
    for (const Outlier& outlier : triple.outliers) {
      CHECK(distance(list({outlier.value, outlier.residue}), list({1, 0.8})) < 1e-9);
    }
  }
}

TEST_CASE("the assignment is the best of all permutations") {
  Random random;
  for (int trial = 0; trial < 300; ++trial) {
    const Matrix mass = random.normal(random.between(1, 6), random.between(1, 6)).cwiseAbs();
    std::vector<Index> order(std::max(mass.rows(), mass.cols()));
    std::iota(order.begin(), order.end(), 0);
    double best = 0;
    do {
      double total = 0;
      for (Index mode = 0; mode < mass.rows(); ++mode) {
        total += order[mode] < mass.cols() ? mass(mode, order[mode]) : 0;
      }
      best = std::max(best, total);
    } while (std::ranges::next_permutation(order).found);

    double found = 0;
    Index mode = 0;
    for (const auto& column : assign_modes(mass)) {
      found += column ? mass(mode, *column) : 0;
      ++mode;
    }
    CHECK(relative_error(found, best) < 1e-13);
  }
}

TEST_CASE("gradient flow at large d has the closed form's root and residue") {
  const LargeDimensionMode limit(600, 300, 1);
  const double time = 2 * 300 / 8.0; // the spike is e^2
  CHECK(std::abs(limit.root(time) - 9.702) < 1e-3);
  CHECK(std::abs(limit.residue(time) - 0.724) < 1e-3);
  CHECK(relative_error(limit.root(limit.exit_time()), std::pow(1 + std::sqrt(2), 2)) < 1e-12);
  CHECK(limit.residue(1.000001 * limit.exit_time()) < 1e-5);

  // One start scatters by 8 % in the root and 0.025 in the residue; these are four errors of the
  // mean.
  RunningMean root;
  RunningMean residue;
  for (Index replica = 0; replica < 6; ++replica) {
    const auto start = RandomStart{Teacher(list({1})), 600, 300, 0.05}.draw(seed(), replica);
    const auto observe = [&](double, const FrameState& state) {
      const Spectrum spectrum = weight_spectrum(state);
      root.add(spectrum.outliers.at(0).value / (spectrum.bulk.sum() / 599));
      residue.add(spectrum.outliers.at(0).residue);
    };
    REQUIRE(solve_flow(start, {time}, {.policy = Control{1}, .tolerance = 1e-4}, {.state = observe})
                .ok());
  }
  CHECK(relative_error(root.estimate().value, limit.root(time)) < 0.13);
  CHECK(std::abs(residue.estimate().value - limit.residue(time)) < 0.045);
}

TEST_CASE("crossings are located, and the rule picks among them") {
  const auto margins_at = [](double t) { // visible on (1, 2) and (4, 9), always, and never
    return list({t < 3 ? (t - 1) * (2 - t) : (t > 4 && t < 9 ? 5 : -1), 1, -1});
  };
  CrossingTracker tracker;
  for (int i = 0; i < 15; ++i) {
    tracker.observe(0.7 * i, margins_at(0.7 * i), margins_at);
  }
  const auto& crossings = tracker.crossings();
  REQUIRE(crossings[0].size() == 4);
  CHECK_FALSE(crossings[0][3].outward);
  CHECK(std::abs(exit_time(crossings[0], 10) - 4) < 1e-6);
  CHECK(std::abs(exit_time(crossings[0], 10, ExitRule::first) - 1) < 1e-6);
  CHECK(exit_time(crossings[1], 10) == 0);
  CHECK(exit_time(crossings[2], 10) == HUGE_VAL);

  CrossingTracker interpolating;
  interpolating.observe(1, list({-1}));
  interpolating.observe(2, list({3}));
  CHECK(interpolating.crossings()[0].at(0).time == 1.25);
}
