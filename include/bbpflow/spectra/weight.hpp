#pragma once

#include "bbpflow/model/frame_state.hpp"
#include "bbpflow/spectra/spectrum.hpp"

namespace bbpflow {

/// Two exact routes to the outliers of the weights.
enum class OutlierMethod {
  diagonalization, ///< eigenpairs of the frame's covariance: faster, and better for tiny outliers
  reduced_equation ///< roots of det(z - K(z)) = 0 (5.7), with residues from K' (5.3)
};

/// The spectrum of W W^T / P. Its bulk is that of S = (Q - M M^T) / P.
[[nodiscard]] Spectrum weight_spectrum(const FrameState& state,
                                       OutlierMethod method = OutlierMethod::diagonalization);

/// One mode under gradient flow (a = 1) from a random start of any scale, as d and P grow together.
class LargeDimensionMode {
public:
  LargeDimensionMode(Index dim, Index width, double strength);

  /// P log(1 + sqrt(d/P)) / (8 mu).
  [[nodiscard]] double exit_time() const;
  /// The outlier in units of tr S / (d - k), or the bulk's edge before the exit.
  [[nodiscard]] double root(double time) const;
  /// Zero before the exit.
  [[nodiscard]] double residue(double time) const;

private:
  /// ell - 1, where the spike ell = exp(8 mu t / P), but no less than at the exit.
  [[nodiscard]] double excess(double time) const;

  double aspect_;
  double rate_;
};

} // namespace bbpflow
