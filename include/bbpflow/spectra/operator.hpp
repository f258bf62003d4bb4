// Spectra of any symmetric matrix that is known only by its products.
#pragma once

#include "bbpflow/core/error.hpp"
#include "bbpflow/core/matrix.hpp"
#include "bbpflow/core/statistics.hpp"

#include <functional>

namespace bbpflow {

struct SymmetricOperator {
  Index size = 0;
  std::function<Vector(const Vector&)> apply;
};

struct EigenpairOptions {
  enum class End { smallest, largest }; ///< by sign, not by size

  End end = End::largest;
  Index count = 1;
  double tolerance = 1e-10; ///< on residuals, against the operator's size
  Vector start;             ///< if given, a guess at a mixture of the wanted eigenvectors
  bool distinct = false;    ///< a promise that no wanted value repeats, which spares a search
  std::uint64_t seed = 1;
};

struct EigenpairSet {
  Vector values; ///< from the chosen end inwards
  Matrix vectors;
  Index products = 0;
};

/// Lanczos' method, with every copy of a repeated value. It turns dense if most are asked for.
Result<EigenpairSet> extreme_eigenpairs(const SymmetricOperator& matrix,
                                        const EigenpairOptions& options = {});

struct StochasticOptions {
  Index probes = 16;
  Index steps = 80; ///< of Lanczos' method; moments below twice this are unbiased
  std::uint64_t seed = 1;
  /// A trace is taken exactly on a Krylov space of this size, which holds the outliers that make
  /// most of the probes' noise.
  Index deflation = 0;
};

/// Hutchinson's estimate. Both functions are exact for a matrix of up to 256 rows.
[[nodiscard]] Estimate estimate_trace(const SymmetricOperator& matrix,
                                      const StochasticOptions& options = {});

/// The distribution of the eigenvalues, as ascending points with weights that sum to one.
struct SpectralMeasure {
  Vector values;
  Vector weights;

  /// From pairs of a value and its weight, in any order.
  [[nodiscard]] static SpectralMeasure of(std::vector<std::pair<double, double>> points);
  /// The density at x, with each point spread into a Gaussian of this deviation.
  [[nodiscard]] double smoothed(double x, double deviation) const;
};

/// By stochastic Lanczos quadrature.
[[nodiscard]] SpectralMeasure lanczos_density(const SymmetricOperator& matrix,
                                              const StochasticOptions& options = {});

} // namespace bbpflow
