// The contract suite runs on the back end that BBPFLOW_TEST_DEVICE names: cpu, fake or cuda.
#pragma once

#include "core/device/batch.hpp"
#include "support/testing.hpp"

namespace bbpflow::test {

/// Null for the CPU. Throws InvalidInput if there is no CUDA GPU.
const detail::Accelerator* gpu_under_test();

/// Extended precision and threads are the CPU's alone.
template <class Scalar>
std::shared_ptr<detail::Backend<Scalar>> make_backend(int threads = 1) {
  if constexpr (sizeof(Scalar) <= sizeof(double)) {
    if (const auto* gpu = gpu_under_test()) {
      return detail::make_device_backend(gpu->open(Scalar{}));
    }
  }
  return detail::make_cpu_backend<Scalar>(threads);
}

template <class Scalar>
detail::Buffer<Scalar> uploaded(detail::Backend<Scalar>& backend, const Matrix& matrix) {
  detail::Buffer<Scalar> buffer = backend.allocate(matrix.rows(), matrix.cols());
  backend.upload(matrix, buffer);
  return buffer;
}

/// The rounding unit of the coarser of the back end and the reference.
template <class Scalar>
constexpr double unit = sizeof(Scalar) == 4 ? 1.2e-7 : 2.3e-16;

/// Each replica's state after `steps`, or nothing if it diverged. They run together on the GPU, or
/// without one on the CPU.
std::vector<std::optional<FrameState>> train_on(const detail::Accelerator* gpu, const Start& start,
                                                SimulationOptions options, Index steps);

} // namespace bbpflow::test
