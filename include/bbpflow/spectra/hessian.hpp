// The eigenvalues of the Hessian (5.9) on n samples, for P small against d.
#pragma once

#include "bbpflow/core/error.hpp"
#include "bbpflow/model/student.hpp"
#include "bbpflow/spectra/theory.hpp"

#include <complex>

namespace bbpflow {

/// A law of your own for an input's r coordinates in the frame: those along W's columns and then
/// the teacher's, made orthonormal in that order and without those that add nothing.
struct Quadrature {
  Matrix nodes; ///< one to a column
  Vector weights;
  double clip = HUGE_VAL; ///< the residual is cut to this size
};

struct HessianOptions {
  TheoryOptions theory;
  Index nodes = 4096; ///< Sobol points of the annealed law, each used three times
  std::optional<Quadrature> quadrature;
  /// Finds only this many roots on each side, and no gaps or modes' margins, without forming K.
  /// Zero is all. By default it is all if K has at most 200 rows or the extent is not whole, else
  /// one.
  std::optional<Index> outermost;
};

/// Its outliers are all roots outside the bulk: left, right and in gaps.
Result<Spectrum> hessian_spectrum(const FrameState& state, const HessianOptions& options = {});

/// The mean of 1 / (x - z) over the bulk, (5.11), for Im z > 0.
[[nodiscard]] std::complex<double> hessian_stieltjes(const FrameState& state,
                                                     std::complex<double> z,
                                                     const HessianOptions& options = {});

/// As alpha = n/d grows, the bulk's lowest band spans centre +- 2 spread / sqrt(alpha), and mode
/// i's residual branch touches it when mu_i (1 - r_i) = constants_i / sqrt(alpha), (5.13). It is an
/// asymptote: errors are 5 % at alpha = 1000 for weak modes, and at 10,000 for strong ones.
struct ContactAsymptote {
  double centre = 0;
  double spread = 0;
  Vector constants;
  Vector kappas; ///< the branch leaves leftwards where this is positive
};

[[nodiscard]] ContactAsymptote hessian_contact_asymptote(const FrameState& state);

/// Eigenpairs of a sampled Hessian. A vector is a d x P matrix, stored column by column.
struct HessianEigenpairs {
  Vector values; ///< descending
  Matrix vectors;
  /// For a vector, the most of its mass that lies along any one input.
  std::function<double(const Vector&)> mass_on_one_input;
};

/// Their spectrum, under the thresholds and the rules of `theory`. They must include all below its
/// lower threshold.
[[nodiscard]] Spectrum sampled_hessian_spectrum(const Student& student,
                                                const HessianEigenpairs& pairs,
                                                const Spectrum& theory);

} // namespace bbpflow
