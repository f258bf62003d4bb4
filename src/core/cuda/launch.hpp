#pragma once

#include "core/device/tasks.hpp"

#include <cuda_runtime_api.h>

namespace bbpflow::detail {

template <class Scalar>
[[nodiscard]] cudaError_t launch_tasks(const task::Launch<Scalar>& launch, cudaStream_t stream);

} // namespace bbpflow::detail
