// What the predictions of the gradient and the Hessian share.
#pragma once

#include "bbpflow/core/error.hpp"
#include "bbpflow/model/frame_state.hpp"
#include "bbpflow/spectra/theory.hpp"

#include <functional>

namespace bbpflow::detail {

/// The relative change in the gradient's top edge from what the theory neglects: that the residual
/// depends on the input along the bulk's largest direction.
[[nodiscard]] double gradient_bulk_shift(const FrameState& state);

/// Checks the options, and returns n.
Index checked_samples(const FrameState& state, const TheoryOptions& options);

/// Whether a sampled value lies beyond the theory's thresholds, or in one of its gaps.
bool is_outside_bulk(double value, const Spectrum& theory);

/// The state in units in which the larger of mu_1 and tr(W W^T)/P is about one.
struct ScaledState {
  explicit ScaledState(const FrameState& original);

  double unit; ///< of mu; a power of four
  FrameState state;
};

/// Runs `predict`, which works in those units, and multiplies every value by `value_unit`. If a
/// solver fails, the status says so.
Result<Spectrum> predicted(MatrixKind matrix, double value_unit,
                           const std::function<void(Spectrum&)>& predict);

} // namespace bbpflow::detail
