// Each theory must answer at any state. Noise only pushes an outer root outwards, so each value of
// the population's matrix beyond the bulk proves a root at least as far out.
#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

struct Case {
  FrameState state;
  Index samples;
};

/// Small, large, zero, converged, nearly converged, separated and rank-deficient students.
Case draw_case(Random& random) {
  const Index width = random.between(1, 5);
  const Index modes = random.between(1, 4);
  const Index dim = modes + std::llround(std::exp(random.uniform(0, 7))) - 1;
  const Teacher teacher = Teacher::power_law(modes, std::max(0.0, random.uniform(-1, 2)));
  Matrix learned = Matrix::Zero(std::min(dim, modes + width), width);
  const Index rank = std::min(modes, width);
  learned.diagonal().head(rank) =
      (static_cast<double>(width) * teacher.strengths().head(rank)).cwiseSqrt();
  const Matrix noise = random.normal(learned.rows(), width) / std::sqrt(learned.rows());
  Matrix separated = learned.colwise().reverse() * random.uniform(0, 1.5);
  const std::array<Matrix, 8> factors{noise,
                                      noise * std::pow(10, random.uniform(-10, 1)),
                                      0 * noise,
                                      learned,
                                      learned + noise * std::pow(10, random.uniform(-9, 0)),
                                      learned * random.uniform(0, 1) + noise * random.uniform(0, 1),
                                      std::move(separated),
                                      product(noise.col(0), random.normal(1, width))};
  const double ratio = 0.5 * std::pow(2e4, std::clamp(random.uniform(-0.05, 1.05), 0.0, 1.0));
  return {FrameState(teacher, dim, factors.at(random.between(0, 7))),
          std::max<Index>(1, std::llround(ratio * static_cast<double>(dim)))};
}

void check_soundness(const Spectrum& spectrum, Index modes, double most_mass) {
  CHECK(std::ranges::is_sorted(spectrum.edges));
  CHECK(spectrum.edges.size() % 2 == 0);
  CHECK(spectrum.edges.empty() == (spectrum.condition != Spectrum::Condition::ok));
  CHECK((list(spectrum.edges).allFinite() && std::isfinite(spectrum.threshold)));
  CHECK((spectrum.margins.size() == modes && spectrum.margins.allFinite()));
  Vector mass = Vector::Zero(modes);
  for (const Outlier& outlier : spectrum.outliers) {
    CHECK((std::isfinite(outlier.value) && outlier.residue >= 0 && outlier.residue <= 1));
    mass += outlier.teacher_mass;
  }
  CHECK((mass.array() <= most_mass + 1e-4).all());
  for (const DensityPoint& point : spectrum.density) {
    CHECK((point.density > -1e-9 && std::isfinite(point.density + point.slope + point.cumulative)));
  }
}

/// Both descend.
void check_roots_beyond(const Vector& roots, const Vector& population, double level) {
  const double slack = 1e-6 * population.lpNorm<Eigen::Infinity>();
  for (Index j = 0; j < population.size() && population[j] > level + slack; ++j) {
    CHECK((j < roots.size() && roots[j] > population[j] - slack));
  }
}

Status check_gradient(const FrameState& state, const DenseModel& model,
                      const TheoryOptions& options) {
  const Result<Spectrum> result = gradient_spectrum(state, {options});
  if (const Spectrum& spectrum = result.partial();
      result.ok() && spectrum.condition != Spectrum::Condition::zero) {
    check_soundness(spectrum, state.modes(), 1);
    check_roots_beyond(each_outlier(spectrum, &Outlier::value),
                       singular_values(model.gradient(state.factor())), spectrum.threshold);
    for (Index mode = 0; mode < state.modes(); ++mode) {
      CHECK((spectrum.margins[mode] > 0) == (spectrum.branch(mode) != nullptr));
    }
  }
  return result.status();
}

Status check_hessian(const FrameState& state, const DenseModel& model,
                     const TheoryOptions& options) {
  const Result<Spectrum> result = hessian_spectrum(state, {.theory = options, .nodes = 256});
  if (const Spectrum& spectrum = result.partial(); result.ok()) {
    check_soundness(spectrum, state.modes(), static_cast<double>(state.width()));
    const Vector population =
        eigensystem(
            jacobian([&](const Matrix& w) { return model.gradient(w); }, state.factor(), 1e-5))
            .values;
    const Vector roots = each_outlier(spectrum, &Outlier::value);
    const std::vector<double> edges = spectrum.edges.empty() ? std::vector{0.0} : spectrum.edges;
    check_roots_beyond(roots, population, edges.back());
    check_roots_beyond(-roots.reverse(), -population.reverse(), -edges.front());
  }
  return result.status();
}

void check_states(int count) {
  Random random;
  int unanswered = 0;
  for (int number = 0; number < count; ++number) {
    const Case drawn = draw_case(random);
    const FrameState& state = drawn.state;
    INFO("case ", number, ", n = ", drawn.samples, ", ", format_state({state}));
    const DenseModel model{Matrix::Identity(state.factor().rows(), state.modes()),
                           state.teacher().strengths()};
    for (const auto check : {check_gradient, check_hessian}) {
      Status status;
      CHECK_NOTHROW(status = check(state, model, {.samples = drawn.samples, .density_points = 8}));
      unanswered += status.ok() ? 0 : 1;
      WARN_MESSAGE(status.ok(), status.message);
    }
  }
  MESSAGE(unanswered, " of ", 2 * count, " predictions had a status in place of an answer");
  CHECK(unanswered <= 1 + (count / 100));
}

} // namespace

TEST_CASE("some random states get an answer or a named status" * doctest::test_suite("spectra")) {
  check_states(40);
}

TEST_CASE("a thousand random states get an answer or a named status" *
          doctest::test_suite("states")) {
  check_states(1000);
}
