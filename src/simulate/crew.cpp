#include "simulate/crew.hpp"

#include "core/device/batch.hpp"
#include "core/replica_loop.hpp"
#include "core/require.hpp"
#include "core/resources.hpp"
#include "simulate/gpu.hpp"

#include <algorithm>

namespace bbpflow::detail {
namespace {

/// Calls `work` with a zero of the precision's type.
template <class Work>
auto in_precision(Precision precision, const Work& work) {
  return precision == Precision::float32 ? work(0.0F) : work(0.0);
}

Index divide_up(Index count, Index parts) {
  return (count + parts - 1) / parts;
}

} // namespace

Crew::Crew(const SimulationOptions& options, Index replicas, Footprint each)
    : Crew(options.device == Device::cuda ? &checked_gpu(options.gpu, options.precision) : nullptr,
           options, replicas, each) {}

Crew::Crew(const Accelerator* gpu, const SimulationOptions& options, Index replicas, Footprint each)
    : gpu_(gpu), precision_(options.precision) {
  if (gpu_ != nullptr) {
    plan_batches(thread_count(options.threads), replicas, each);
  } else {
    const ThreadPlan plan = plan_threads(options.threads, replicas, each.total());
    threads_ = plan.concurrent_replicas;
    threads_per_replica_ = plan.threads_per_replica;
  }
}

// Several threads, each with a batch and a queue, let the host's work overlap the GPU's.
void Crew::plan_batches(int cores, Index replicas, Footprint each) {
  constexpr Index smallest_shared_batch = 32;
  constexpr int most_queues = 8; // beyond that, threads wait for the driver
  // The solvers copy their matrices and add work space, and each thread's libraries add theirs.
  const double bytes = (2 * each.backend) + 4e6;
  const double free = gpu_->free_bytes();
  require(bytes <= 0.8 * free, "memory",
          "one replica needs {:.3g} GB of the GPU's memory, but {:.3g} GB are free; reduce the "
          "sizes, or use the reduced engine",
          bytes / 0.8e9, free / 1e9);
  const auto fitting = static_cast<Index>(
      std::clamp(0.8 * std::min(free / bytes, memory_limit() / each.host), 1.0, 1e9));
  threads_ = static_cast<int>(std::clamp<Index>(std::min(fitting, replicas) / smallest_shared_batch,
                                                1, std::min(cores, most_queues)));
  const Index waves = divide_up(replicas, threads_ * std::min(largest_batch, fitting / threads_));
  batch_ = divide_up(replicas, threads_ * waves);
}

void Crew::operator()(const std::function<void(const AnyBackend&)>& worker) const {
  Threads{threads_}([&] {
    if (gpu_ == nullptr) {
      worker(lone_backend());
    } else {
      in_precision(precision_, [&](auto zero) { run_batch(*gpu_->open(zero), batch_, worker); });
    }
  });
}

AnyBackend Crew::lone_backend() const {
  return in_precision(precision_, [&]<class Scalar>(Scalar zero) -> AnyBackend {
    return gpu_ != nullptr ? make_device_backend(gpu_->open(zero))
                           : make_cpu_backend<Scalar>(threads_per_replica_);
  });
}

} // namespace bbpflow::detail
