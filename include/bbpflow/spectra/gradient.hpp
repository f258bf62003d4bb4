// The singular values of the gradient (2.4) on n samples.
#pragma once

#include "bbpflow/core/error.hpp"
#include "bbpflow/model/frame_state.hpp"
#include "bbpflow/spectra/theory.hpp"

namespace bbpflow {

struct GradientOptions {
  TheoryOptions theory;
  /// Takes the noise as Gaussian, which is the limit of large n/d.
  bool gaussian_noise = false;
};

/// Its outliers are the roots above the threshold, and those in gaps and below the bulk.
Result<Spectrum> gradient_spectrum(const FrameState& state, const GradientOptions& options = {});

/// The density (5.4), of mass p/P, and its slope (5.5) at a singular value inside the bulk.
[[nodiscard]] DensityPoint gradient_density(const FrameState& state, double value,
                                            const GradientOptions& options = {});

/// Each mode by itself, as in (5.6). A separated mode has a root where
/// strength^2 transform + noise = 1. The paper drops the noise, through which a learned mode stays
/// an outlier.
struct DTransform {
  Vector strength;  ///< theta_i
  Vector transform; ///< D_i(z)
  Vector noise;
};

/// At a value above the bulk.
[[nodiscard]] DTransform gradient_d_transform(const FrameState& state, double value,
                                              const GradientOptions& options = {});

/// The spectrum of a sampled gradient, whose first k rows are the teacher's, under the threshold
/// and the labelling rule of `theory`.
[[nodiscard]] Spectrum sampled_gradient_spectrum(const FrameState& state, const MatrixRef& gradient,
                                                 const Spectrum& theory);

} // namespace bbpflow
