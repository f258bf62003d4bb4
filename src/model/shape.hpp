#pragma once

#include "bbpflow/model/frame_state.hpp"
#include "core/require.hpp"
#include "core/resources.hpp"

namespace bbpflow::detail {

/// Batches are numbered in 32 bits.
inline constexpr Index most_steps = 4'000'000'000;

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

inline void require_sizes(Index dim, Index width, Index modes) {
  require_between("dim", dim, 1, 1'000'000'000'000'000);
  require_between("width", width, 1, 10'000'000);
  require(modes <= dim, "modes", "{} orthonormal directions do not fit in {} dimensions", modes,
          dim);
}

/// Also that a frame state of these sizes fits in memory.
inline void require_shape(Index dim, Index width, Index modes) {
  require_sizes(dim, width, modes);
  require_memory(state_bytes(dim, width, modes), "reduce the width or the number of modes");
}

inline void require_room(Index dim, Index width, Index modes) {
  require(width <= dim - modes, "dim",
          "each neuron needs a direction outside the teacher's here, so d must be at least P + k = "
          "{}, but is {}",
          width + modes, dim);
}

inline void require_weights(const MatrixRef& weights) {
  require_finite("weights", weights);
  constexpr double largest_entry = 1e45;
  require(weights.cwiseAbs().maxCoeff() <= largest_entry, "weights", "has an entry larger than {}",
          largest_entry);
}

/// One number for each mode, none of them negative.
inline void require_mode_values(std::string_view name, const Vector& values, Index modes) {
  constexpr double largest = 1e80;
  require(values.size() == modes, name, "has {} values for {} modes", values.size(), modes);
  for (Index i = 0; i < modes; ++i) {
    if (std::isnan(values[i]) || values[i] < 0 || values[i] > largest) {
      throw InvalidInput(std::string(name),
                         fmt::format("must lie between 0 and {}, but for mode {} is {}", largest,
                                     i + 1, values[i]));
    }
  }
}

/// The size of the weights, in units of the strongest mode's once it is learned.
inline double relative_size(double norm, const Teacher& teacher, Index width) {
  return norm / std::sqrt(static_cast<double>(width) * teacher.strengths().maxCoeff());
}

inline double relative_size(const FrameState& state) {
  return relative_size(state.factor().blueNorm(), state.teacher(), state.width());
}

/// The |W|^2 beyond which a run has diverged, from that of its start.
inline double blow_up_size(const Teacher& teacher, Index width, double start) {
  return 1e6 * std::max(static_cast<double>(width) * teacher.strengths().sum(), start);
}

/// Refuses a start of this relative size if its squares would underflow.
inline void require_workable_size(double size, std::string_view subject = "start") {
  require(size == 0 || size >= 1e-50, subject,
          "gives weights of {:.3g} times the teacher's size, which must be zero or at least 1e-50 "
          "times it",
          size);
}

inline void require_workable_size(const FrameState& start) {
  require_workable_size(relative_size(start));
}

} // namespace bbpflow::detail
