#include "support/agreement.hpp"

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

FrameState half_learned(Index dim, Index width) {
  Matrix factor = random_state(dim, width, 2, 0.5).factor();
  factor(0, 0) += 0.6 * std::sqrt(width);
  factor(1, 1) += 0.3 * std::sqrt(width);
  return {Teacher::power_law(2, 1), dim, factor};
}

ExitOptions options_for(MatrixKind matrix, Index replicas, double eta) {
  return {.simulation = {.policy = Control{1, eta},
                         .batch = 2000,
                         .replicas = replicas,
                         .seed = seed()},
          .matrix = matrix};
}

/// One neuron that overlaps its mode a little.
FrameState one_neuron(Index dim) {
  return {Teacher(list({1})), dim, list({0.05, 0.3})};
}

} // namespace

TEST_SUITE_BEGIN("experiments");

TEST_CASE("predicted gradients and Hessians agree with sampled ones") {
  for (const auto& [matrix, width] :
       {std::pair{MatrixKind::gradient, 32}, {MatrixKind::hessian, 2}}) {
    Agreement found;
    found.add(half_learned(120, width), matrix, 6000, 40);
    // About twice the bias at this size, plus four standard errors.
    CHECK(found.roots.size() >= 2);
    CHECK(largest(found.roots) < 0.06);
    CHECK(largest(found.residues) < 0.05);
    CHECK(largest(found.edges) < 0.08);
    CHECK(largest(found.densities) < 0.03);
  }
}

TEST_CASE("Lanczos finds the outliers and the density of a large sampled Hessian") {
  const FrameState state = half_learned(250, 5);
  const Probe probe{.samples = 4000, .seed = seed()};
  const SpectrumComparison found =
      compare_spectra(state,
                      {.matrix = MatrixKind::hessian, .probe = probe, .probes = 1, .nodes = 512})
          .value();
  const Spectrum& sample = found.sampled[0];
  CHECK(sample.eigenvalues.size() == 0);
  const Vector all = SampledHessian(state, probe).diagonalize().first;
  std::vector<double> expected(all.begin(), all.end());
  std::erase_if(expected, [&](double value) {
    return value <= sample.threshold && value >= sample.lower_threshold;
  });
  CHECK(distance(each_outlier(sample, &Outlier::value), list(expected)) < 1e-6);
  CHECK(found.density_distance.value() < 0.06);
}

TEST_CASE("a gradient exit is where the margin turns along the flow, and samples follow it") {
  const FrameState start = RandomStart{Teacher::power_law(2, 1), 150, 40, 0.1}.draw(seed());
  const ExitComparison result =
      compare_exits(start, {20}, options_for(MatrixKind::gradient, 12, 0.1)).value();
  const double time = result.theory.value().exit_times[1].value;
  const auto observe = [&](double t, const FrameState& state) {
    CHECK((gradient_spectrum(state).value().margins[1] > 0) == (t > time));
  };
  REQUIRE(solve_flow(start, {0.99 * time, 1.01 * time}, {Control{1}}, {.state = observe}).ok());
  CHECK(std::abs(result.ratios[1].value().value - 1) < 0.25); // the bias is 5 %, the noise 5 %
}

TEST_CASE("a Hessian's residual branch starts outside and enters, on any path and probe") {
  for (const auto& [path, probe] : {std::pair{PathChoice::paired, ProbeRule::frozen},
                                    {PathChoice::flow, ProbeRule::fresh},
                                    {PathChoice::training, ProbeRule::frozen}}) {
    ExitOptions options = options_for(MatrixKind::hessian, 3, 0.005);
    options.path = path;
    options.probe = probe;
    const ExitComparison result = compare_exits(one_neuron(60), {1.5}, options).value();
    const std::vector<Crossing>& crossings = result.theory.value().replicas[0].crossings[0];
    REQUIRE(crossings.size() == 2);
    CHECK((crossings[0].time == 0 && !crossings[1].outward));
    CHECK(result.theory->replicas[0].exit_times[0] == crossings[1].time);
    CHECK(std::abs(result.ratios[0].value().value - 1) < 0.2);
  }
}

TEST_CASE("a mode too weak to start outside the Hessian's bulk has entered at once") {
  ExitOptions options = options_for(MatrixKind::hessian, 1, 0.01);
  options.simulate = false;
  const FrameState start(Teacher(list({1, 0.01})), 60, list({0.05, 0.05, 0.3}));
  const ExitSide side = compare_exits(start, {0.05}, options).value().theory.value();
  CHECK((side.exit_times[0].value == HUGE_VAL && side.exit_times[1].value == 0));
}

TEST_CASE("a reused probe is the training set, and is measured against fresh ones") {
  const FrameState start = random_state(20, 3, 2);
  SimulationOptions training{
      .policy = Control{1, 0.01}, .batch = 70, .dataset_size = 70, .replicas = 1, .seed = seed()};
  Replica replica(start, training);
  REQUIRE(replica.step());
  const Student before = replica.student();
  REQUIRE(replica.step());
  const Matrix gradient =
      sampled_gradient(before, {.samples = 70, .seed = seed(), .training_set = true});
  CHECK(distance(replica.student().weights, before.weights - 0.01 * gradient) < 1e-13);

  // Full-batch descent drives its own gradient to zero, but not a fresh one.
  const ExitOptions options{
      .simulation = training, .matrix = MatrixKind::gradient, .probe = ProbeRule::reused};
  const ExitComparison result = compare_exits(start, {0, 10}, options).value();
  CHECK(contains(result.why_no_theory, "independent"));
  const TimedSpectrum& last = result.simulation.value().spectra.back();
  CHECK(last.spectrum.eigenvalues[0] < 0.2 * last.spectrum.threshold);
  CHECK(contains(reuse_table({result}).csv(), "gradient,10"));
  training.dataset_size.reset();
  CHECK_REFUSED(
      compare_exits(
          start, {1},
          {.simulation = training, .matrix = MatrixKind::gradient, .probe = ProbeRule::reused}),
      "data set");
}

TEST_CASE("the distance between two spectra is that of their branches") {
  const auto spectrum = [](double value, double residue, double second_margin) {
    return Spectrum{
        .threshold = 2, .outliers = {{value, residue, 0}}, .margins = list({1, second_margin})};
  };
  const auto [root, residue, labels] = branch_distance(spectrum(4, 0.75, -1), spectrum(5, 0.5, 1));
  CHECK((root == 0.5 && residue == 0.25 && labels == 1));
}
