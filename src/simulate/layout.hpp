// The sizes of a simulation, worked out and checked before anything is allocated.
#pragma once

#include "bbpflow/simulate/replica.hpp"
#include "model/shape.hpp"

namespace bbpflow::detail {

/// The direct engine is the reduced one with a frame of all d coordinates and nothing outside it.
struct Layout {
  Index rank = 0;         ///< columns of the weights
  Index frame_rows = 0;   ///< coordinates that are drawn for each sample
  Index outside_rows = 0; ///< rows that stand for the gradient in all other coordinates
  Index block = 0;        ///< samples held at once

  [[nodiscard]] Index rows() const { return frame_rows + outside_rows; }
};

/// A power of two near the size of learned weights. Working in it keeps any units of mu inside the
/// range of float.
inline double weight_unit(const Teacher& teacher) {
  return std::ldexp(1.0, std::ilogb(std::sqrt(teacher.strengths().maxCoeff())));
}

Layout layout_for(const FrameState& start, Index rank, const SimulationOptions& options);

/// The bytes that one replica needs.
struct Footprint {
  double backend = 0; ///< in the memory of the device that runs it
  double host = 0;

  [[nodiscard]] double total() const { return backend + host; }
};

/// Checks the options, and that one replica fits in the host's memory.
Footprint validate(const FrameState& start, const SimulationOptions& options);

void require_steps(const std::vector<Index>& steps, const SimulationOptions& options);

} // namespace bbpflow::detail
