#pragma once

#include "bbpflow/model/frame_state.hpp"
#include "bbpflow/spectra/spectrum.hpp"

namespace bbpflow {

/// How to predict the spectrum of the gradient or Hessian on a sample.
struct TheoryOptions {
  enum class Extent {
    edges, ///< the outer edges and thresholds alone; a gradient's lower edge stays 0 until `whole`
    margins, ///< also the margins, and the roots that they need
    outer,   ///< also all roots beyond the outer edges
    whole    ///< also the gaps, and the roots in them
  };

  Index samples = 0; ///< n; by default 32 d
  /// The law is annealed: Gaussian inputs, with the tails cut where n samples end. With these it is
  /// quenched instead. They are the sample's coordinates in the basis of the state's factor, one
  /// column for each input, and they set n.
  std::optional<Matrix> inputs;

  Extent extent = Extent::whole;
  Index density_points = 0; ///< with the whole extent
  /// The spectrum of a nearby state, from which the search starts. It changes only rounding.
  const Spectrum* nearby = nullptr;
};

/// Why the theory should not be trusted at these sizes. Empty if there is no such reason.
[[nodiscard]] std::string theory_caveat(MatrixKind matrix, const FrameState& state, Index samples);

/// n, or its default.
[[nodiscard]] Index sample_count(Index samples, Index dim);

} // namespace bbpflow
