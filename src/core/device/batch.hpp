// Batches replicas on a device without their knowing. Each runs the ordinary code on a fiber, which
// pauses when it needs a result. Once all have paused, one round runs everything they queued. So
// replicas may take different branches, and no algorithm is written a second time.
#pragma once

#include "core/backend.hpp"
#include "core/device/executor.hpp"

#include <functional>

namespace bbpflow::detail {

/// The most replicas in a batch, well inside the limits of a grid and of cuSOLVER.
inline constexpr Index largest_batch = 1024;

/// Runs `members` calls of `work` together on this thread, each with a back end that lasts for the
/// call. A failure of the device is thrown inside all of them. The first to get out is rethrown.
template <class Scalar>
void run_batch(Executor<Scalar>& device, Index members,
               const std::function<void(const AnyBackend&)>& work);

/// A batch of one, which needs no fiber.
template <class Scalar>
std::shared_ptr<Backend<Scalar>> make_device_backend(std::unique_ptr<Executor<Scalar>> device);

} // namespace bbpflow::detail
