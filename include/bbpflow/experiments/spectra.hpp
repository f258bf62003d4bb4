// The spectrum of any of the three matrices at one state: predicted, sampled, and side by side.
#pragma once

#include "bbpflow/core/statistics.hpp"
#include "bbpflow/simulate/probe.hpp"
#include "bbpflow/spectra/hessian.hpp"
#include "bbpflow/spectra/operator.hpp"

namespace bbpflow {

Result<Spectrum> predict_spectrum(MatrixKind matrix, const FrameState& state,
                                  const TheoryOptions& options = {});

/// The matrix that `theory` predicts, on a probe, under its thresholds. A Hessian of up to 1,200
/// rows is diagonalised. Of a larger one, Lanczos' method finds the outliers beyond the outer
/// edges.
[[nodiscard]] Spectrum sample_spectrum(const Student& student, const Probe& probe,
                                       const Spectrum& theory);

/// As for any operator, but it starts from those of the small block in which outliers mostly lie.
Result<EigenpairSet> extreme_eigenpairs(const SampledHessian& hessian,
                                        EigenpairOptions options = {});

/// Over which inputs a theory averages.
enum class InputLaw {
  annealed, ///< Gaussian ones, with the tails cut where n samples end
  quenched, ///< the first probe's own
  gaussian  ///< for the gradient: its noise is taken as Gaussian, as at large n/d
};

/// "annealed", "quenched" or "gaussian".
[[nodiscard]] const char* law_name(InputLaw law);

struct SpectrumOptions {
  MatrixKind matrix = MatrixKind::gradient; ///< or the Hessian
  Probe probe; ///< the first; the others have the following draws. Zero samples are 32 d
  Index probes = 0;
  InputLaw law = InputLaw::annealed;
  Index density_points = 128;
  Index nodes = HessianOptions{}.nodes; ///< as there, like the next
  std::optional<Index> outermost;
};

struct SpectrumComparison {
  Spectrum theory;
  Index samples = 0;
  InputLaw law = InputLaw::annealed;
  std::vector<Spectrum> sampled;
  /// Of all probes together. For the gradient it is that of their `bulk`.
  SpectralMeasure sampled_density;
  /// Kolmogorov's distance between the two densities, if there are both.
  std::optional<double> density_distance;
};

Result<SpectrumComparison> compare_spectra(const FrameState& state, const SpectrumOptions& options,
                                           const std::function<void(double)>& progress = {});

/// A prediction beside the median of the probes.
struct SampledValue {
  double predicted = 0;
  Estimate sampled;
  /// For errors: the sampled value of a gradient, the width of a Hessian's bulk, or 1 for a
  /// residue.
  double scale = 1;

  [[nodiscard]] double error() const { return (predicted - sampled.value) / scale; }
};

struct SpectrumAgreement {
  struct Root {
    Index number = 0; ///< among the theory's outliers
    SampledValue value;
    SampledValue residue;
  };

  /// Those outside the bulk by a fifth of its top edge (gradient) or its width (Hessian). They pair
  /// with sampled values by their rank from the outside.
  std::vector<Root> roots;
  SampledValue edge; ///< the top one, beside the first sampled value that no root explains
};

/// It needs a bulk, and probes whose values are all known.
[[nodiscard]] SpectrumAgreement agreement(const SpectrumComparison& comparison);

} // namespace bbpflow
