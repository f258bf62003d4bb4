#include "contract/device.hpp"

#include "core/replica_loop.hpp"
#include "simulate/crew.hpp"
#include "simulate/gpu.hpp"
#include "simulate/trainer.hpp"
#include "support/fake_gpu.hpp"

namespace bbpflow::test {

const detail::Accelerator* gpu_under_test() {
  static const auto gpu = []() -> std::unique_ptr<detail::Accelerator> {
    const char* variable = std::getenv("BBPFLOW_TEST_DEVICE");
    const std::string name = variable != nullptr ? variable : "cpu";
    if (name == "cuda") {
      return detail::open_gpu(0);
    }
    if (name != "cpu" && name != "fake") {
      throw std::domain_error("BBPFLOW_TEST_DEVICE must be cpu, fake or cuda");
    }
    return name == "fake" ? std::make_unique<FakeGpu>() : nullptr;
  }();
  return gpu.get();
}

std::vector<std::optional<FrameState>> train_on(const detail::Accelerator* gpu, const Start& start,
                                                SimulationOptions options, Index steps) {
  options.device = gpu != nullptr ? Device::cuda : Device::cpu;
  const auto footprint = detail::validate(start.state(options.seed), options);
  std::vector<std::optional<FrameState>> states;
  detail::for_each_replica(
      options.replicas, detail::Crew(gpu, options, options.replicas, footprint),
      [&](Index number, const detail::AnyBackend& backend) {
        Replica replica = replica_on(backend, start.state(options.seed, number), options, number);
        while (replica.steps() < steps && replica.step()) {
        }
        return replica.status().ok() ? std::optional(replica.state()) : std::nullopt;
      },
      [&](std::optional<FrameState> state) { states.push_back(std::move(state)); });
  return states;
}

} // namespace bbpflow::test
