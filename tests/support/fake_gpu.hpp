// A GPU made of host code, as unforgiving as a real one may be: fresh memory is NaN, threads run in
// a shuffled order, every pointer must be its own, and any call can be made to fail.
#pragma once

#include "core/device/executor.hpp"

#include <atomic>

namespace bbpflow::test {

class FakeGpu final : public detail::Accelerator {
public:
  /// Calls count from 1, and zero is never.
  struct Faults {
    long failing_call = 0;
    long failing_solver = 0; ///< it leaves `info` for its last matrix
    int info = 0;
    double product_error = 0; ///< relative
    double capacity = 1e9;    ///< bytes
  };

  struct Counts {
    std::atomic<long> calls = 0;
    std::atomic<long> solver_calls = 0;
    std::atomic<long> bytes_in_use = 0;
    std::atomic<long> bytes_copied_out = 0;
  };

  FakeGpu() = default;
  explicit FakeGpu(Faults faults) : faults_(faults) {}

  [[nodiscard]] double free_bytes() const override;
  [[nodiscard]] std::unique_ptr<detail::Executor<float>> open(float precision) const override;
  [[nodiscard]] std::unique_ptr<detail::Executor<double>> open(double precision) const override;

  [[nodiscard]] const Counts& counts() const { return counts_; }

private:
  Faults faults_;
  mutable Counts counts_;
};

} // namespace bbpflow::test
