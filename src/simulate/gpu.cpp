#include "simulate/gpu.hpp"

#include "bbpflow/model/start.hpp"
#include "core/device/executor.hpp"
#include "core/module.hpp"
#include "core/replica_loop.hpp"
#include "core/require.hpp"
#include "simulate/crew.hpp"
#include "simulate/trainer.hpp"

namespace bbpflow::detail {
namespace {

/// Each replica's factor after a few steps, or NaN if it diverged.
std::vector<Matrix> trained(const Accelerator* gpu, const FrameState& start,
                            const SimulationOptions& options) {
  constexpr Index steps = 3;
  std::vector<Matrix> factors;
  for_each_replica(
      options.replicas, Crew(gpu, options, options.replicas, validate(start, options)),
      [&](Index number, const AnyBackend& backend) -> Matrix {
        Replica replica = replica_on(backend, start, options, number);
        while (replica.steps() < steps && replica.step()) {
        }
        return replica.status().ok() ? replica.state().factor() : NAN * start.factor();
      },
      [&](Matrix factor) { factors.push_back(std::move(factor)); });
  return factors;
}

} // namespace

std::unique_ptr<Accelerator> open_gpu(int number) {
  require_between("gpu", number, 0, 1'000'000);
  void* open = module_function("cuda", "bbpflow_open_accelerator", "device");
  std::unique_ptr<Accelerator> gpu;
  reinterpret_cast<OpenAccelerator*>(open)(number, gpu);
  return gpu;
}

void require_agreement_with_cpu(const Accelerator& gpu, Precision precision) {
  const bool narrow = precision == Precision::float32;
  const FrameState plain = RandomStart{Teacher::power_law(3, 1), 70, 9}.draw(1);
  // Columns of very different sizes take the filter through a second band.
  const Vector sizes = Vector::LinSpaced(plain.width(), 0, narrow ? -5 : -10).array().exp();
  const FrameState uneven(plain.teacher(), plain.dim(), plain.factor() * sizes.asDiagonal());

  // Together these use every operation, in a batch and alone, and small and large eigenproblems.
  for (auto [start, options] : std::vector<std::pair<FrameState, SimulationOptions>>{
           {plain, {.momentum = 0.5, .replicas = 4, .engine = Engine::reduced}},
           {RandomStart{plain.teacher(), 100, 40}.draw(1),
            {.replicas = 2, .engine = Engine::direct}},
           {uneven, {.dataset_size = 500, .replicas = 1, .engine = Engine::direct}}}) {
    options.batch = 200;
    options.precision = precision;
    options.threads = 1;
    const std::vector<Matrix> expected = trained(nullptr, start, options);
    const std::vector<Matrix> found = trained(&gpu, start, options);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const double error = (found[i] - expected[i]).norm() / (expected[i] - start.factor()).norm();
      require(error < (narrow ? 2e-3 : 1e-8), "device",
              "the GPU disagrees with the CPU, by {:.2g} of the change in a short test run, and "
              "will not be used",
              error);
    }
  }
}

const Accelerator& checked_gpu(int number, Precision precision) {
  static std::mutex mutex;
  static std::map<std::pair<int, Precision>, std::unique_ptr<Accelerator>> checked;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<Accelerator>& known = checked[{number, precision}];
  if (!known) {
    std::unique_ptr<Accelerator> gpu = open_gpu(number);
    require_agreement_with_cpu(*gpu, precision);
    known = std::move(gpu);
  }
  return *known;
}

} // namespace bbpflow::detail
