#include "core/compression.hpp"
#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

/// The diagonal of K (K + ridge)^(power - 1), averaged over sampled noise, for each pair.
Matrix sampled_moments(const GradientNoise& noise,
                       const std::vector<std::pair<double, double>>& forms, int draws) {
  Random random;
  const Index width = noise.variances.size();
  Matrix sums = Matrix::Zero(width, std::ssize(forms));
  for (int draw = 0; draw < draws; ++draw) {
    // Given g and V, the d rows of N are Gaussian: a Bartlett factor stands for them.
    const Matrix right = random.normal(noise.batch, 1).asDiagonal() *
                         random.normal(noise.batch, width) *
                         noise.variances.cwiseSqrt().asDiagonal();
    const Eigensystem inner = eigensystem(product(right.transpose(), right) / noise.batch);
    const Matrix left =
        RandomStart{Teacher::power_law(1, 0), noise.dim, width}.draw(seed(), draw).factor();
    const Matrix rows =
        product(left, inner.values.cwiseSqrt().asDiagonal() * inner.vectors.transpose());
    const Eigensystem gram = eigensystem(product(rows.transpose(), rows));
    for (Index i = 0; i < sums.cols(); ++i) {
      const auto [power, ridge] = forms[i];
      const Vector mapped = gram.values.array() * (gram.values.array() + ridge).pow(power - 1);
      sums.col(i) += product(gram.vectors.cwiseAbs2(), mapped);
    }
  }
  return sums / draws;
}

} // namespace

TEST_SUITE_BEGIN("volterra");

TEST_CASE("the noise's moments and the coefficients have their reference values") {
  for (const auto& [aspect, expected] :
       {std::pair{0.25, 1.118385}, {1.0, 0.457903}, {4.0, 0.134405}}) {
    const GradientNoise noise{Vector::Ones(400), 400, static_cast<Index>(400 / aspect)};
    CHECK(std::abs((noise.moments(0.5)[0] / std::sqrt(2 * aspect)) - expected) < 1e-6);
  }
  const GradientNoise noise{Teacher::power_law(128, 1.5).strengths(), 128, 64};
  const std::array modes{0, 7, 127};
  CHECK(distance(noise.moments(0.5)(modes) / 2, list({0.485623, 0.085116, 0.003319})) < 1e-6);
  CHECK(distance(noise.moments(0)(modes), list({0.997463, 0.945588, 0.213550})) < 1e-6);

  const auto ends = [](Index batch) {
    const auto [drift, volatility] =
        VolterraModel{Teacher::power_law(8, 1), 64, batch}.coefficients(0.5);
    return list({drift[0], drift[7], volatility[0], volatility[7]});
  };
  CHECK(distance(ends(32), list({0.406033, 0.078915, 0.167938, 0.053984})) < 1e-6);
  CHECK(distance(ends(4), list({0.206978, 0.030842, 0.364453, 0.069163})) < 1e-6);
}

TEST_CASE("the noise's moments have the right limits") {
  const Vector variances = list({3, 0, 1e-40, 0.5, 1e-7});
  const GradientNoise calm{variances, 1'000'000'000'000'000, 1'000'000'000'000'000};
  for (const double power : {0.0, 1e-9, 0.01, 0.5, 0.99, 1 - 1e-9, 1.0}) {
    for (const double ridge : {0.0, 1e-300, 1e-9, 2.0, 1e20, 1e200}) {
      CAPTURE(power);
      CAPTURE(ridge);
      const Vector found = calm.moments(power, ridge);
      CHECK(found[1] == 0);
      for (const Index i : {0, 2, 3, 4}) {
        CHECK(relative_error(found[i], variances[i] * std::pow(variances[i] + ridge, power - 1)) <
              1e-10);
      }
    }
  }
  // The trace of K^0 is its rank, and the powers are continuous at both ends.
  for (const auto& [dim, batch] :
       {std::pair<Index, Index>{20, 500}, {500, 1}, {300, 300}, {299, 299}}) {
    const GradientNoise noise{Teacher::power_law(300, 2).strengths(), dim, batch};
    CHECK(relative_error(noise.moments(0).sum(), std::min(dim, batch)) < 1e-9);
    CHECK(distance(noise.moments(1e-9), noise.moments(0)) < 1e-6);
    CHECK(distance(noise.moments(1 - 1e-9), noise.variances) < 1e-6);
    CHECK(distance(noise.moments(0.5, 1e-30), noise.moments(0.5)) < 1e-9);
  }
}

TEST_CASE("a compression stands for its values in sums and one by one") {
  Random random;
  for (int trial = 0; trial < 12; ++trial) {
    const Index count = random.between(100, 3000);
    const double range = std::array{0.0, 1e-6, 3.0, 40.0}.at(trial % 4);
    const Vector values =
        Vector::NullaryExpr(count, [&] { return std::exp(random.uniform(0, 1) * range); });
    const Vector weights = random.normal(count, 1).cwiseAbs();
    const detail::Compression compression(values);
    for (const double e_folds : {0.01, 1.0, 30.0, 600.0}) {
      const auto decay = [&](const Vector& x) -> Vector {
        return (-e_folds / values.minCoeff() * x).array().exp();
      };
      const Vector exact = decay(values);
      const Vector at_nodes = decay(compression.nodes());
      CHECK(relative_error(compression.gather(weights).dot(at_nodes), weights.dot(exact)) <
            detail::Compression::accuracy);
      CHECK(distance(compression.scatter(at_nodes), exact) <
            detail::Compression::accuracy * exact.maxCoeff());
    }
  }
  CHECK(detail::Compression(Teacher::power_law(100'000, 1).strengths()).nodes().size() < 250);
}

TEST_CASE("a front fit finds local slopes and curvature, and splits at a kink") {
  const Eigen::ArrayXd ranks = Eigen::ArrayXd::LinSpaced(1000, 1, 1000);
  const Vector straight = ranks.pow(-1.5);
  const Front plain = fit_front(straight.reverse(), ranks.pow(-2.5).reverse(), {9, 300});
  CHECK(plain.whole.laws.zeta == doctest::Approx(1.5));
  CHECK(plain.whole.laws.beta == doctest::Approx(2.5));
  CHECK(std::abs(plain.whole.curvature) < 1e-9);
  CHECK(plain.blocks.size() == 1);

  const Vector curved = (-ranks.log() - 0.15 * ranks.log().square()).exp();
  CHECK(fit_front(curved, straight, {9, 300}).whole.curvature == doctest::Approx(-0.3));
  const Vector kinked = ranks.pow(-1).min(1e4 * ranks.pow(-3));
  const Front split = fit_front(kinked, kinked, {9, 1000});
  REQUIRE(split.blocks.size() == 2);
  CHECK(std::abs(split.blocks[0].window.end - 100) <= 1);
  CHECK(split.blocks[1].laws.zeta == doctest::Approx(3));

  const Window window = window_between(straight, std::pow(100.5, -1.5), std::pow(9.5, -1.5));
  CHECK((window.first == 9 && window.end == 100));
  CHECK_REFUSED(fit_front(straight, straight, {5, 7}), "needs 3");
}

TEST_CASE("the balanced exponent minimises the larger cost") {
  for (const PowerLaws laws : {PowerLaws{3, 3}, {0.8, 0.6}, {0.5, 4}}) {
    const double best = laws.best_exponent();
    for (const double exponent : Vector::LinSpaced(101, 0, 1).eval()) {
      CHECK(laws.balanced_cost(best) <= laws.balanced_cost(exponent) + 1e-15);
    }
  }
  CHECK(PowerLaws{3, 3}.best_exponent() == 0.25);
  CHECK(PowerLaws{3, 3}.amplitude_decay(0.5) == doctest::Approx(5 / 4.5));
  CHECK_REFUSED((PowerLaws{0.4, 0.4}.tail_cost(0)), "zeta + beta > 1");
}

TEST_SUITE_END();

TEST_CASE("sampled noise has the predicted moments, within 2 %" * doctest::test_suite("law")) {
  const GradientNoise noise{Teacher::power_law(64, 1).strengths(), 512, 256};
  std::vector<std::pair<double, double>> forms;
  for (const double exponent : {0.25, 0.5, 0.75}) {
    for (const double ridge : {0.0, 0.05}) {
      forms.insert(forms.end(), {{exponent, ridge}, {(1 + exponent) / 2, ridge}});
    }
  }
  // One draw scatters by under 20 %, so the largest of 64 means is off by under 1.4 %.
  const Matrix sampled = sampled_moments(noise, forms, 2000);
  double worst = 0;
  for (Index i = 0; i < sampled.cols(); ++i) {
    const Vector predicted = noise.moments(forms[i].first, forms[i].second);
    worst = std::max(worst, distance(predicted.cwiseQuotient(sampled.col(i)), Vector::Ones(64)));
  }
  MESSAGE("largest relative error: ", worst);
  CHECK(worst < 0.02);
}
