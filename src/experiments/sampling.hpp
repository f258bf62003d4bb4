#pragma once

#include "bbpflow/experiments/spectra.hpp"
#include "simulate/probe.hpp"

namespace bbpflow::detail {

[[nodiscard]] Footprint probe_footprint(MatrixKind matrix, const FrameState& state,
                                        const Probe& probe);

/// sample_spectrum() on a back end that a crew lends. A large Hessian's right side may be spared.
[[nodiscard]] Spectrum sample_on(const AnyBackend& backend, const Student& student,
                                 const Probe& probe, const Spectrum& theory, bool both_sides);

} // namespace bbpflow::detail
