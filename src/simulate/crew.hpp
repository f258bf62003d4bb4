// Where replicas run: on threads of the CPU, or in batches on a GPU.
#pragma once

#include "core/backend.hpp"
#include "simulate/layout.hpp"

#include <functional>

namespace bbpflow::detail {

class Accelerator;

class Crew {
public:
  /// On the options' device. It refuses at once if that is absent, faulty or too small.
  Crew(const SimulationOptions& options, Index replicas, Footprint each);
  /// On this GPU, or without one on the CPU.
  Crew(const Accelerator* gpu, const SimulationOptions& options, Index replicas, Footprint each);

  /// Calls `worker` once for each replica that can run at a time, with a back end of its own.
  void operator()(const std::function<void(const AnyBackend&)>& worker) const;
  /// For one replica that its caller steps.
  [[nodiscard]] AnyBackend lone_backend() const;

  [[nodiscard]] Index concurrent_replicas() const { return threads_ * batch_; }

private:
  void plan_batches(int cores, Index replicas, Footprint each);

  const Accelerator* gpu_;
  Precision precision_;
  int threads_ = 1;
  int threads_per_replica_ = 1; ///< on the CPU
  Index batch_ = 1;             ///< replicas of each thread, on a GPU
};

} // namespace bbpflow::detail
