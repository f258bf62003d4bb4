#include "spectra/hessian/law.hpp"
#include "support/testing.hpp"

#include <boost/math/quadrature/gauss.hpp>

#include <numbers>

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

FrameState two_neurons(Index dim, double second_strength = 0.5) {
  return FrameState::from_moments(Teacher(list({1, second_strength})), dim,
                                  Matrix{{1, 0.2}, {0.2, 0.6}}, Matrix{{0.5, 0.1}, {0.2, 0.3}});
}

/// The three-point Gauss rule in each of four coordinates, at d = 104 and this alpha.
HessianOptions product_rule(Index alpha) {
  Quadrature rule{Matrix(4, 81), Vector::Ones(81)};
  for (int node = 0; node < 81; ++node) {
    for (int j = 0, digits = node; j < 4; ++j, digits /= 3) {
      rule.nodes(j, node) = std::numbers::sqrt3 * ((digits % 3) - 1);
      rule.weights[node] *= digits % 3 == 1 ? 2.0 / 3 : 1.0 / 6;
    }
  }
  return {.theory = {.samples = 100 * alpha}, .quadrature = rule};
}

Vector ascending(const Spectrum& spectrum, double Outlier::* field) {
  return each_outlier(spectrum, field).reverse();
}

Vector outer_edges(const Spectrum& spectrum) {
  return list({spectrum.edges.front(), spectrum.edges.back()});
}

} // namespace

TEST_SUITE_BEGIN("spectra");

TEST_CASE("the Hessian on a product rule meets the reference values") {
  const Spectrum spectrum = hessian_spectrum(two_neurons(104), product_rule(50)).value();
  CHECK(distance(list(spectrum.edges), list({-0.75784226, 1.16020629})) < 1e-7);
  const double density =
      hessian_stieltjes(two_neurons(104), {0.2, 0.01}, product_rule(50)).imag() / std::numbers::pi;
  CHECK(std::abs(density - 0.78826821) < 1e-7);

  REQUIRE(spectrum.outliers.size() == 6);
  Matrix table(6, 5);
  for (Index j = 0; j < 6; ++j) {
    const Outlier& root = spectrum.outliers[5 - j];
    table.row(j) << root.value, root.residue, root.teacher_mass.transpose(),
        j < 3 ? spectrum.left_margins[j] : spectrum.right_margins[5 - j];
  }
  CHECK(distance(table, Matrix{{-2.10285835, 0.95146327, 0.91631532, 0.00744274, 1.93705620},
                               {-1.37892198, 0.94021238, 0.81673823, 0.03591194, 0.73670971},
                               {-1.20029443, 0.88372284, 0.00675653, 0.82936891, 0.68928852},
                               {1.18444656, 0.74487253, 0.00116036, 0.02831180, 0.04130097},
                               {1.63521974, 0.86127810, 0.02665615, 0.02265109, 0.75865584},
                               {3.60018496, 0.96372442, 0.10454614, 0.03064775, 3.38640311}}) <
        1e-7);
  CHECK(std::abs(spectrum.left_margins[3] + 0.04682061) < 1e-7);
  for (const double side : {-1, 1}) {
    const FrameState near_contact = two_neurons(104, 0.15144861 + (side * 1e-7));
    CHECK(side * hessian_spectrum(near_contact, product_rule(50)).value().left_margins[2] > 0);
  }
}

TEST_CASE("at large alpha the Hessian's bulk has the reference gap, with its root") {
  Spectrum spectrum = hessian_spectrum(two_neurons(104), product_rule(5000)).value();
  REQUIRE(spectrum.edges.size() == 4);
  CHECK(distance(list(spectrum.edges).segment(1, 2), list({-0.13012946, 0.31352104})) < 1e-7);
  std::erase_if(spectrum.outliers, [&](const Outlier& root) {
    return root.value < spectrum.edges[1] || root.value > spectrum.edges[2];
  });
  CHECK(distance(ascending(spectrum, &Outlier::value), list({0.11807084})) < 1e-7);
  CHECK(distance(ascending(spectrum, &Outlier::residue), list({0.99307710})) < 1e-7);
}

TEST_CASE("the annealed Hessian meets the reference values") {
  const FrameState state = two_neurons(200);
  const Spectrum spectrum = hessian_spectrum(state, {{.samples = 6400}}).value();
  CHECK(distance(list(spectrum.edges), list({-0.9522, 1.4796})) < 0.005);
  CHECK(distance(ascending(spectrum, &Outlier::value),
                 list({-2.1964, -1.4865, -1.2946, 1.7779, 3.7451})) < 0.005);
  CHECK(distance(ascending(spectrum, &Outlier::residue),
                 list({0.9036, 0.8798, 0.7898, 0.7401, 0.9197})) < 0.005);

  const Matrix covariance = product(state.factor(), state.factor().transpose());
  const Matrix error = DenseModel{Matrix::Identity(4, 2), list({1, 0.5})}.error(state.factor());
  const auto cut = [](const Matrix& form) {
    return detail::tail_cut(eigensystem(form).values, std::numbers::ln2 / 6400).level;
  };
  CHECK(distance(list({cut(-error), cut(error + covariance)}), list({13.700577, 21.584408})) <
        1e-5);
}

TEST_CASE("the clipped Hessian at W = 0 meets Lu and Li's values") {
  // Gauss-Legendre on each side of the clip's kink, at |x| = 2.
  using Gauss = boost::math::quadrature::gauss<double, 60>;
  Quadrature rule{Matrix(1, 120), Vector(120), 4};
  for (Index node = 0;
       const auto& [middle, radius] : {std::pair{1.0, 1.0}, {1, -1}, {7, 5}, {7, -5}}) {
    for (std::size_t i = 0; i < 30; ++i, ++node) {
      const double x = rule.nodes(node) = middle + (radius * Gauss::abscissa()[i]);
      rule.weights[node] = std::abs(radius) * Gauss::weights()[i] * std::exp(-x * x / 2) *
                           std::sqrt(2 / std::numbers::pi);
    }
  }
  const FrameState zero(Teacher(list({1})), 1001, Matrix::Zero(2, 1));
  const Spectrum spectrum =
      hessian_spectrum(zero, {.theory = {.samples = 6000}, .quadrature = rule}).value();
  CHECK(distance(list(spectrum.edges), list({-5.27856640, -0.35394126})) < 1e-7);
  CHECK(distance(ascending(spectrum, &Outlier::value), list({-6.46010145})) < 1e-7);
  CHECK(distance(ascending(spectrum, &Outlier::residue), list({0.60565804})) < 1e-7);
}

TEST_CASE("constant weights give Marchenko and Pastur's law, with its atom") {
  // One node makes A = -2, so the bulk is -2 times a Wishart matrix of ratio c.
  const FrameState zero(Teacher(list({1})), 1001, Matrix::Zero(2, 1));
  for (const double c : {0.25, 1.0, 2.0}) {
    CAPTURE(c);
    const HessianOptions options{
        .theory = {.samples = std::llround(1000 / c), .density_points = 200},
        .quadrature = Quadrature{Matrix::Ones(1, 1), Vector::Ones(1)}};
    const Spectrum spectrum = hessian_spectrum(zero, options).value();
    const double low = std::pow(1 - std::sqrt(c), 2);
    const double high = std::pow(1 + std::sqrt(c), 2);
    CHECK(distance(list(spectrum.edges).head(2), list({-2 * high, -2 * low})) < 1e-6);
    CHECK(spectrum.mass_at_zero == doctest::Approx(std::max(0.0, 1 - (1 / c))));
    CHECK(std::abs(spectrum.density.back().cumulative + spectrum.mass_at_zero - 1) < 0.01);
    for (const double x : {-20.0, -1.0, 1.0}) {
      const std::complex<double> z(x, 1e-9);
      const std::complex<double> w = z / -2.0;
      const auto wishart = (1 - c - w + std::sqrt(w - low) * std::sqrt(w - high)) / (2 * c * w);
      CHECK(std::abs(hessian_stieltjes(zero, z, options) + wishart / 2.0) < 1e-8);
    }
  }
}

TEST_CASE("the density keeps its mass as spare neurons make an atom") {
  const Matrix learned{{2, 0, 0, 0}, {0, std::numbers::sqrt2, 0, 0}, {0, 0, 0, 0}, {0, 0, 0, 0}};
  for (const double noise : {0.0, 1e-13, 1e-9, 1e-7, 1e-5, 1e-2}) {
    CAPTURE(noise);
    const FrameState state(Teacher(list({1, 0.5})), 200, learned + noise * Random().normal(4, 4));
    const Spectrum spectrum =
        hessian_spectrum(state, {.theory = {.density_points = 64}, .nodes = 256}).value();
    CHECK(std::abs(spectrum.density.back().cumulative - 1) < 0.01);
  }
}

TEST_CASE("a learned mode does not take over the branch of one that is not") {
  // What the neuron misses of the first mode points along the second.
  const FrameState state(Teacher(list({1, 0.5})), 200, list({1, 1e-3, 1e-9}));
  const Spectrum spectrum = hessian_spectrum(state, {.nodes = 256}).value();
  CHECK((spectrum.margins[0] < -0.24 && spectrum.margins[1] > 0.4));
}

TEST_CASE("a rotation of the neurons belongs to no mode") {
  const FrameState learned(Teacher(list({1, 0.02})), 200,
                           Matrix{{std::numbers::sqrt2, 0}, {0, 0.2}});
  const Outlier lowest = hessian_spectrum(learned, {.nodes = 256}).value().outliers.back();
  CHECK((std::abs(lowest.value) < 1e-7 && lowest.kind == BranchKind::parallel && !lowest.mode));
}

TEST_CASE("the outermost roots are the same without forming K") {
  const FrameState state = random_state(400, 11, 6);
  const Spectrum all = hessian_spectrum(state, {.nodes = 512, .outermost = 0}).value();
  const Spectrum few = hessian_spectrum(state, {.nodes = 512, .outermost = 2}).value();
  CHECK(few.condition == Spectrum::Condition::outermost_only);
  CHECK(distance(outer_edges(few), outer_edges(all)) < 1e-8);
  CHECK(distance(ascending(few, &Outlier::value).head(2), ascending(all, &Outlier::value).head(2)) <
        1e-6);
  CHECK(distance(ascending(few, &Outlier::residue).head(2),
                 ascending(all, &Outlier::residue).head(2)) < 1e-4);
}

TEST_CASE("the constants of (5.13) give the contact of the full equations at large alpha") {
  // A separated state: one neuron has learned the first mode, and the other misses the second.
  const auto state = [](double strength) {
    return FrameState(Teacher(list({1, strength})), 1003, Matrix{{1.3, 0}, {0, 0}, {0, 0.4}});
  };
  const double alpha = 1e5;
  const double guess = hessian_contact_asymptote(state(1e-4)).constants[1] / std::sqrt(alpha);
  for (const double factor : {0.95, 1.05}) {
    const Spectrum spectrum =
        hessian_spectrum(state(factor * guess), {{.samples = 100'000'000}}).value();
    const auto residual = std::ranges::count_if(spectrum.outliers, [&](const Outlier& root) {
      return root.kind == BranchKind::residual && root.value < spectrum.edges[0];
    });
    CHECK(residual == (factor > 1 ? 1 : 0));
    const auto [centre, spread, constants, kappas] =
        hessian_contact_asymptote(state(factor * guess));
    CHECK(relative_error(centre - spectrum.edges[0], 2 * spread / std::sqrt(alpha)) < 0.03);
  }
}

TEST_CASE("the quenched Hessian finds its own sample's spikes, and tells them from the teacher") {
  Index spikes = 0;
  Index matched = 0;
  for (Index draw = 0; draw < 20; ++draw) {
    const SpectrumOptions options{.matrix = MatrixKind::hessian,
                                  .probe = {.samples = 800, .seed = seed(), .draw = draw},
                                  .probes = 1,
                                  .law = InputLaw::quenched,
                                  .density_points = 0};
    const SpectrumComparison result = compare_spectra(two_neurons(200), options).value();
    const Spectrum& theory = result.theory;
    const Spectrum& sample = result.sampled[0];
    const double width = theory.edges.back() - theory.edges.front();
    CHECK(std::abs(theory.outliers.front().value - sample.eigenvalues[0]) < 0.25 * width);
    for (std::size_t j = 0; j < std::min(theory.outliers.size(), sample.outliers.size()); ++j) {
      if (theory.outliers[j].kind == BranchKind::spike &&
          theory.outliers[j].value > theory.edges.back() + (0.1 * width)) {
        ++spikes;
        matched += sample.outliers[j].kind == BranchKind::spike ? 1 : 0;
      }
    }
  }
  CHECK(spikes > 0);
  CHECK(2 * matched > spikes);
}

TEST_CASE("a Hessian outside the theory's range says so") {
  const auto caveat = [](Index dim, Index width, Index samples) {
    const TheoryOptions options{.samples = samples, .extent = TheoryOptions::Extent::edges};
    return hessian_spectrum(random_state(dim, width, 2), {options}).value().caveat;
  };
  CHECK(caveat(100, 4, 0).empty());
  CHECK(contains(caveat(20, 4, 0), "small against d"));
  CHECK(contains(caveat(100, 4, 300), "n/d = 3"));
}
