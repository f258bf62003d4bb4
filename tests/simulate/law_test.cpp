// The reduced engine against the direct one, and both against closed forms.
#include "support/testing.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

constexpr Index statistics = 6;

/// Risk, the weakest overlap, the bulk's trace, both edges, and the top eigenvalue: a row for each
/// replica.
Matrix sample(const FrameState& start, SimulationOptions options, Engine engine, Index steps) {
  options.engine = engine;
  options.replicas = 10'000;
  options.seed = (2 * seed()) + (engine == Engine::direct ? 0 : 1);
  Matrix rows(options.replicas, statistics);
  const auto record = [&](Index replica, Index, double, const FrameState& state) {
    const Spectrum spectrum = weight_spectrum(state);
    const Index reached = std::min(spectrum.bulk.size(), steps * options.batch);
    rows.row(replica) << state.risk(), spectrum.teacher_mass.bottomRows(1).sum(),
        spectrum.bulk.sum(), spectrum.bulk[0], spectrum.bulk[reached - 1], spectrum.eigenvalues[0];
  };
  REQUIRE(simulate(start, {steps}, options, {.state = record}).ok());
  return rows;
}

/// The largest two-sample Kolmogorov-Smirnov statistic over the columns, times sqrt(n/2).
double separation(Matrix x, Matrix y) {
  double worst = 0;
  for (Index col = 0; col < x.cols(); ++col) {
    std::sort(x.col(col).begin(), x.col(col).end());
    std::sort(y.col(col).begin(), y.col(col).end());
    for (Index i = 0, j = 0; i < x.rows() && j < y.rows();) {
      // Values equal up to rounding are ties: such a column is not random.
      const double tie = 1e-9 * std::abs(x(i, col));
      const double difference = x(i, col) - y(j, col);
      i += difference <= tie ? 1 : 0;
      j += difference >= -tie ? 1 : 0;
      worst = std::max(worst, static_cast<double>(std::abs(i - j)));
    }
  }
  return worst / std::sqrt(2 * static_cast<double>(x.rows()));
}

/// Equal laws pass this in one column with probability 1 - 3e-6, and in all the columns of this
/// file with probability 1 - 2e-4.
constexpr double critical = 2.6;

/// Close to the teacher, where the noise makes the bulk and so cannot hide behind the drift.
FrameState near_teacher(Index dim, Index width, double bulk) {
  const Teacher teacher = Teacher::power_law(2, 1);
  const Index rows = 2 + std::min(width, dim - 2);
  Random random;
  Matrix factor = bulk * random.with_values(rows, width, Vector::Ones(std::min(rows, width)));
  factor.topRows(2) += 0.9 *
                       (static_cast<double>(width) * teacher.strengths()).cwiseSqrt().asDiagonal() *
                       random.orthonormal(width, 2).transpose();
  return {teacher, dim, factor};
}

} // namespace

TEST_SUITE_BEGIN("law");

TEST_CASE("the engines agree in law") {
  struct Case {
    std::string name;
    FrameState start;
    SimulationOptions options;
  };
  for (const auto& [name, start, options] : std::vector<Case>{
           {"SGD", near_teacher(40, 4, 0.01), {.policy = Control{1, 0.1}, .batch = 40}},
           {"Muon from a random start",
            random_state(30, 4, 3),
            {.policy = Control{0, 0.2}, .batch = 20}},
           {"Nesterov momentum and weight decay",
            near_teacher(30, 3, 0.05),
            {.policy = Control{0.5, 0.1},
             .momentum = 0.7,
             .nesterov = true,
             .weight_decay = 0.1,
             .batch = 16}},
           {"Newton-Schulz with momentum",
            random_state(24, 3, 2),
            {.policy = Control{0, 0.2},
             .filter = NewtonSchulzFilter{},
             .momentum = 0.5,
             .batch = 8}},
           {"ProMO",
            random_state(24, 3, 2),
            {.policy = Control{0, 0.04},
             .filter = NewtonSchulzFilter{},
             .promo = PromoSchedule{Ramp::sine, 4},
             .batch = 8}},
           {"B < P", random_state(30, 8, 2), {.policy = Control{0.5, 0.2}, .batch = 3}},
           {"d < 2P", near_teacher(13, 8, 0.05), {.policy = Control{0.25, 0.1}, .batch = 12}},
           {"d < 2P and B < P", random_state(13, 8, 2), {.policy = Control{0, 0.3}, .batch = 5}},
           {"ill-conditioned, in several blocks",
            near_teacher(20, 4, 1e-7),
            {.policy = Control{0, 0.01}, .batch = 260}},
           {"float",
            near_teacher(30, 4, 0.01),
            {.policy = Control{0.5, 0.05}, .batch = 24, .precision = Precision::float32}}}) {
    CAPTURE(name);
    CHECK(separation(sample(start, options, Engine::direct, 4),
                     sample(start, options, Engine::reduced, 4)) < critical);
  }
}

TEST_CASE("that test catches an error of 10 % in the noise's variance") {
  const FrameState start = near_teacher(46, 4, 0.01);
  for (const SimulationOptions& options :
       {SimulationOptions{.policy = Control{1, 0.1}, .batch = 110},
        {.policy = Control{0.5, 0.1}, .momentum = 0.7, .batch = 110}}) {
    const Matrix direct = sample(start, options, Engine::direct, 4);
    CHECK(separation(direct, sample(start, options, Engine::reduced, 4)) < critical);

    // More noise outside the frame alone: 44 dimensions there instead of 40.
    const FrameState noisier_outside(start.teacher(), 50, start.factor());
    CHECK(separation(direct, sample(noisier_outside, options, Engine::reduced, 4)) > critical);

    SimulationOptions noisier = options;
    noisier.batch = 100;
    CHECK(separation(direct, sample(start, noisier, Engine::reduced, 4)) > critical);
  }
}

TEST_CASE("one SGD step has the mean and noise of the closed form, also at d = 1e9") {
  // With no bulk at the start, E|L|^2 = eta^2 (4 (d - k) / (P^2 B)) tr W^T (2R + 4 tau E + 8 E^2)
  // W.
  const DenseModel dense{Matrix::Identity(2, 2), list({1, 0.5})};
  const Matrix weights{{1.2, 0.3}, {-0.2, 0.7}};
  const Matrix error = dense.error(weights);
  const Matrix pulled = product(error, weights);
  const double moment = (2 * dense.risk(weights) * weights.squaredNorm()) +
                        (4 * error.trace() * pulled.cwiseProduct(weights).sum()) +
                        (8 * pulled.squaredNorm());
  for (const auto& [dim, engine] : {std::pair<Index, Engine>{30, Engine::direct},
                                    {30, Engine::reduced},
                                    {1'000'000'000, Engine::reduced}}) {
    constexpr double eta = 1e-4;
    constexpr Index batch = 300;
    const FrameState start(Teacher(dense.strengths), dim, weights);
    CHECK(relative_error(start.gradient_noise(), static_cast<double>(dim) * moment) < 1e-12);
    RunningMean bulk;
    RunningMean moved;
    for (Index number = 0; number < 4000; ++number) {
      Replica replica(start,
                      {.policy = Control{1, eta}, .batch = batch, .seed = seed(), .engine = engine},
                      number);
      REQUIRE(replica.step());
      bulk.add(replica.state().bulk_factor().squaredNorm());
      moved.add((weights(0, 0) - replica.state().factor()(0, 0)) / eta);
    }
    for (const auto& [mean, expected] :
         {std::pair{bulk.estimate(), eta * eta * static_cast<double>(dim - 2) * moment / batch},
          {moved.estimate(), dense.gradient(weights)(0, 0)}}) {
      CHECK(std::abs(mean.value - expected) < 5 * mean.standard_error.value());
      CHECK(mean.standard_error.value() < 0.01 * std::abs(expected));
    }
  }
}
