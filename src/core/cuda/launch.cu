// The only kernel.
#include "core/cuda/launch.hpp"

namespace bbpflow::detail {
namespace {

template <class Task, class Scalar>
__global__ void run_tasks(const Task* tasks, task::Mail<Scalar> mail) {
  task::run_share(tasks[blockIdx.y], mail, (blockIdx.x * blockDim.x) + threadIdx.x,
                  gridDim.x * blockDim.x);
}

} // namespace

template <class Scalar>
cudaError_t launch_tasks(const task::Launch<Scalar>& launch, cudaStream_t stream) {
  const dim3 grid(launch.blocks, launch.count);
  std::visit([&](auto* tasks) { run_tasks<<<grid, launch.block, 0, stream>>>(tasks, launch.mail); },
             launch.tasks);
  return cudaGetLastError();
}

template cudaError_t launch_tasks(const task::Launch<float>&, cudaStream_t);
template cudaError_t launch_tasks(const task::Launch<double>&, cudaStream_t);

} // namespace bbpflow::detail
