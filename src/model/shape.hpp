#pragma once

#include "bbpflow/model/frame_state.hpp"
#include "core/require.hpp"
#include "core/resources.hpp"

namespace bbpflow::detail {

/// The rows of a frame factor: k + min(P, d - k).
inline Index frame_rows(Index dim, Index width, Index modes) {
  return modes + std::min(width, dim - modes);
}

/// Bytes in a matrix of doubles, counted without overflow.
inline double matrix_bytes(Index rows, Index cols) {
  return sizeof(double) * static_cast<double>(rows) * static_cast<double>(cols);
}

/// Bytes for a frame state and the work space of its overlaps or spectrum.
inline double state_bytes(Index dim, Index width, Index modes) {
  return 12 * matrix_bytes(frame_rows(dim, width, modes), width);
}

inline void require_shape(Index dim, Index width, Index modes) {
  require_between("dim", dim, 1, 1'000'000'000'000'000);
  require_between("width", width, 1, 10'000'000);
  require(modes <= dim, "modes", "{} orthonormal directions do not fit in {} dimensions", modes,
          dim);
  require_memory(state_bytes(dim, width, modes), "reduce the width or the number of modes");
}

/// The size of the weights, in units of the strongest mode's once it is learned.
inline double relative_size(const FrameState& state) {
  return state.factor().stableNorm() /
         std::sqrt(static_cast<double>(state.width()) * state.teacher().strengths().maxCoeff());
}

/// Refuses a start whose squares would underflow.
inline void require_workable_size(const FrameState& start) {
  const double size = relative_size(start);
  require(size == 0 || size >= 1e-50, "start",
          "is {:.3g} times the teacher's size, but must be zero or at least 1e-50 times it", size);
}

} // namespace bbpflow::detail
