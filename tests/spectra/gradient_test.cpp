#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

/// Q = P diag(s) + M M^T, where `row(j)` gives s_j and row j of M, for j from 1.
template <class Row>
FrameState reference_state(Index dim, Index width, const Row& row) {
  Matrix rows(width, 3);
  for (Index j = 0; j < width; ++j) {
    rows.row(j) = row(static_cast<double>(j + 1), j % 2 == 0 ? -1.0 : 1.0);
  }
  const Matrix alignment = rows.rightCols(2);
  Matrix gram = product(alignment, alignment.transpose());
  gram.diagonal() += static_cast<double>(width) * rows.col(0);
  return FrameState::from_moments(Teacher(list({1, 0.5})), dim, gram, alignment);
}

FrameState learning() {
  return reference_state(72, 36, [](double j, double sign) {
    return list({0.01 * (1 + (j / 36)), 0.4, 0.05 + (0.2 * sign)});
  });
}

/// Wider than d, and larger than the teacher.
FrameState shrinking() {
  return reference_state(24, 96, [](double j, double sign) {
    return list({j <= 22 ? 0.1 * (1 + (j / 44)) : 0, 0.3, 0.3 * sign});
  });
}

double own_left_mass(const Outlier& outlier) {
  return outlier.teacher_mass[outlier.mode.value()];
}

double own_right_mass(const Outlier& outlier) {
  return outlier.right_mass[outlier.mode.value()];
}

double relative_distance(const Vector& found, const std::vector<double>& expected) {
  return distance(found, list(expected)) < HUGE_VAL
             ? distance(found.cwiseQuotient(list(expected)), Vector::Ones(found.size()))
             : HUGE_VAL;
}

} // namespace

TEST_SUITE_BEGIN("spectra");

TEST_CASE("the gradient under Gaussian noise meets the reference values") {
  const GradientOptions options{.theory = {.samples = 4608}, .gaussian_noise = true};
  const Spectrum a = gradient_spectrum(learning(), options).value();
  CHECK(distance(list(a.edges), list({0.01831739, 0.04270581})) < 1e-6);
  CHECK(std::abs(a.threshold - 0.04364914) < 1e-6);
  CHECK(distance(each_outlier(a, &Outlier::value), list({0.32560775, 0.11471243})) < 1e-6);
  CHECK(distance(each_outlier(a, own_left_mass), list({0.96428865, 0.90276065})) < 1e-6);
  CHECK(distance(each_outlier(a, own_right_mass), list({0.99753970, 0.92133942})) < 1e-6);
  CHECK(distance(a.margins, list({8.388460, 1.949480})) < 1e-6);
  const DensityPoint point = gradient_density(learning(), 0.03, options);
  CHECK(distance(list({point.density, point.slope}), list({51.67547, 0.63974})) < 1e-4);

  const Spectrum b = gradient_spectrum(shrinking(), {{.samples = 12288}, true}).value();
  CHECK(distance(list(b.edges), list({0.10177475, 0.14692956})) < 1e-6);
  CHECK(distance(each_outlier(b, &Outlier::value), list({0.03189836, 0.01973924})) < 1e-6);
  CHECK(distance(each_outlier(b, own_left_mass), list({0.94509754, 0.99546365})) < 1e-6);
}

TEST_CASE("the annealed gradient meets the reference values") {
  const Spectrum a = gradient_spectrum(learning(), {{.samples = 4608}}).value();
  CHECK(relative_distance(list({a.edges.back(), a.threshold}), {0.044146, 0.045186}) < 1e-3);
  CHECK(relative_distance(each_outlier(a, &Outlier::value), {0.325628, 0.114759}) < 1e-3);
  CHECK(relative_distance(each_outlier(a, own_left_mass), {0.964138, 0.901726}) < 1e-3);
  CHECK(relative_distance(each_outlier(a, own_right_mass), {0.997410, 0.920459}) < 1e-3);

  const Spectrum b = gradient_spectrum(shrinking(), {{.samples = 12288}}).value();
  CHECK(relative_distance(list(b.edges), {0.101902, 0.147099}) < 1e-3);
  CHECK(relative_distance(each_outlier(b, &Outlier::value), {0.031898, 0.019740}) < 1e-3);
  CHECK(relative_distance(each_outlier(b, own_left_mass), {0.945097, 0.995440}) < 1e-3);
}

TEST_CASE("sampled gradients of both engines have the reference medians") {
  struct Case {
    FrameState state;
    Index samples;
    std::vector<double> top_edge_roots_and_masses;
  };
  for (const auto& [state, samples, expected] :
       {Case{learning(), 4608, {0.04283, 0.3244, 0.1147, 0.9637, 0.9026}},
        Case{shrinking(), 12288, {0.1458, 0.01978, 0.03185, 0.9947, 0.9439}}}) {
    for (const Engine engine : {Engine::direct, Engine::reduced}) {
      const SpectrumOptions options{.probe = {.samples = samples, .seed = seed(), .engine = engine},
                                    .probes = 200,
                                    .density_points = 0};
      std::vector<std::vector<double>> columns(5);
      for (const Spectrum& sample : compare_spectra(state, options).value().sampled) {
        columns[0].push_back(sample.bulk[0]);
        for (const Outlier& outlier : sample.outliers) {
          if (outlier.mode) {
            columns[1 + *outlier.mode].push_back(outlier.value);
            columns[3 + *outlier.mode].push_back(own_left_mass(outlier));
          }
        }
      }
      // The references are medians of 400 probes, with four digits.
      for (std::size_t i = 0; i < columns.size(); ++i) {
        const Estimate found = median(columns[i]);
        CHECK(std::abs(found.value - expected[i]) < (6 * found.standard_error.value()) + 5e-5);
      }
    }
  }
}

TEST_CASE("the gradient's density has mass p/P, and its slope is its derivative") {
  for (const auto& [state, mass] : {std::pair{learning(), 1.0}, {shrinking(), 22.0 / 96}}) {
    const Spectrum spectrum = gradient_spectrum(state, {{.density_points = 200}}).value();
    CHECK(std::abs(spectrum.density.back().cumulative - mass) < 2e-3);
    CHECK(spectrum.mass_at_zero == doctest::Approx(1 - mass));
    const DensityPoint point = spectrum.density.at(80);
    const double rise = std::log(gradient_density(state, point.value * std::exp(1e-4)).density /
                                 gradient_density(state, point.value * std::exp(-1e-4)).density);
    CHECK(std::abs(point.slope - 1 - (rise / 2e-4)) < 1e-3);
  }
}

TEST_CASE("a separated mode's root solves the D-transform equation") {
  Matrix factor = Matrix::Zero(22, 20);
  factor.diagonal() << 2.5, 1.2, Vector::LinSpaced(18, 0.3, 0.5);
  const FrameState state(Teacher(list({1, 0.5})), 100, factor);
  const Spectrum spectrum = gradient_spectrum(state).value();
  for (const Index mode : {0, 1}) {
    REQUIRE(spectrum.branch(mode) != nullptr);
    const auto [strength, transform, noise] =
        gradient_d_transform(state, spectrum.branch(mode)->value);
    CHECK(std::abs((strength[mode] * strength[mode] * transform[mode]) + noise[mode] - 1) < 1e-8);
    CHECK(noise[mode] > 0.01);
  }
}

TEST_CASE("the quenched gradient follows its own sample's edge more closely than the annealed") {
  const FrameState state = random_state(200, 100, 3, 1.35); // tau is near zero, so tails matter
  double annealed = 0;
  double quenched = 0;
  for (Index draw = 0; draw < 60; ++draw) {
    SpectrumOptions options{
        .probe = {.samples = 400, .seed = seed(), .draw = draw}, .probes = 1, .density_points = 0};
    const auto miss = [&] {
      const SpectrumComparison result = compare_spectra(state, options).value();
      return std::pow(std::log(result.theory.edges.back() / result.sampled[0].bulk[0]), 2);
    };
    annealed += miss();
    options.law = InputLaw::quenched;
    quenched += miss();
  }
  CHECK(quenched < 0.9 * annealed); // it is about 0.57 +- 0.07 of it
}

TEST_CASE("a small student's gradient spectrum is proportional to it") {
  const FrameState start = random_state(100, 10, 2);
  const auto scaled = [&](double scale) {
    const Spectrum spectrum =
        gradient_spectrum({start.teacher(), 100, scale * start.factor()}).value();
    std::vector<double> values = spectrum.edges;
    std::ranges::transform(spectrum.outliers, std::back_inserter(values), &Outlier::value);
    return std::pair(Vector(list(values) / scale), spectrum.margins);
  };
  const auto [values, margins] = scaled(1e-4);
  for (const double scale : {1e-6, 1e-9, 1e-50}) {
    CHECK(distance(scaled(scale).first, values) < 1e-6);
    CHECK(distance(scaled(scale).second, margins) < 1e-6);
  }
}

TEST_CASE("a gradient that vanishes, or has no bulk, says so") {
  const Teacher teacher(list({1, 0.5}));
  const auto condition = [&](const Matrix& factor) {
    return gradient_spectrum(FrameState(teacher, 50, factor)).value().condition;
  };
  CHECK(condition(Matrix::Zero(4, 2)) == Spectrum::Condition::zero);
  CHECK(condition(Matrix{{std::sqrt(2), 0}, {0, 1}}) == Spectrum::Condition::zero);
  CHECK(condition(Matrix{{1, 0}, {0, 0.5}}) == Spectrum::Condition::no_bulk);
}
