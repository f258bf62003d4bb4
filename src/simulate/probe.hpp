// Probes on a back end that a crew lends.
#pragma once

#include "bbpflow/simulate/probe.hpp"
#include "core/backend.hpp"
#include "simulate/layout.hpp"
#include "simulate/sample_order.hpp"

namespace bbpflow::detail {

/// Rows of a sampled Hessian beyond which Lanczos' method is the faster.
inline constexpr Index largest_dense_hessian = 1200;

/// The probe as one batch of training. It checks the probe.
[[nodiscard]] SimulationOptions as_batch(const Probe& probe);
[[nodiscard]] SampleOrder order_of(const Probe& probe);

[[nodiscard]] Footprint gradient_footprint(const FrameState& state, const Probe& probe);
[[nodiscard]] Matrix gradient_on(const AnyBackend& backend, const Student& student,
                                 const Probe& probe);

[[nodiscard]] Footprint hessian_footprint(const FrameState& state, const Probe& probe);
[[nodiscard]] SampledHessian hessian_on(const AnyBackend& backend, const Student& student,
                                        const Probe& probe);

} // namespace bbpflow::detail
