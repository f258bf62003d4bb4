#pragma once

#include "bbpflow/model/frame_state.hpp"

namespace bbpflow {

/// Weights in the coordinates in which inputs are drawn, with the teacher along the first k. A
/// frame state has forgotten those, which matters only to inputs that training has already seen.
struct Student {
  Student(const FrameState& frame) // NOLINT(*-explicit-constructor)
      : state(frame), weights(frame.factor()) {}
  /// Rows of zeros at the end may be left out.
  Student(const Teacher& teacher, Index dim, const Matrix& rows)
      : state(teacher, dim, rows), weights(rows) {}

  FrameState state;
  Matrix weights;
};

} // namespace bbpflow
