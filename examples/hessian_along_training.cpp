// The Hessian's lowest root along one training run, predicted and in a sample.
#include <bbpflow/bbpflow.hpp>

#include <iostream>

int main() try {
  using namespace bbpflow;
  const FrameState start =
      RandomStart{Teacher::power_law(2, 1.0), /*dim=*/150, /*width=*/3, /*scale=*/0.3}.draw(
          /*seed=*/1);
  Replica replica(start, {.policy = Control{0.5, 0.01}, .batch = 4000});

  Table table({"t", "risk", "lower_edge", "lowest_root", "lowest_sampled"});
  while (replica.time() < 3 && replica.step()) {
    if (replica.steps() % 50 == 0) {
      const FrameState state = replica.state();
      const Spectrum theory = hessian_spectrum(state).value();
      const Spectrum sample = sample_spectrum(state, {.samples = 32 * state.dim()}, theory);
      const double edge = theory.edges.front();
      const double lowest = theory.outliers.empty() ? edge : theory.outliers.back().value;
      table.add(replica.time(), state.risk(), edge,
                lowest < edge ? std::optional(lowest) : std::nullopt,
                sample.eigenvalues.minCoeff());
    }
  }
  std::cout << table.csv();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
