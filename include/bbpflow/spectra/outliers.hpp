// The reduced outlier equation det(z - K(z)) = 0 (5.2), for all three spectra and for your own.
#pragma once

#include "bbpflow/spectra/spectrum.hpp"

#include <functional>

namespace bbpflow {

/// An equation on a gap of its bulk. Places in the gap are named by any `position` that grows with
/// z, so that a bulk may use one that is regular at its edge.
class ReducedEquation {
public:
  /// The number of roots above z is `offset` plus the number of positive entries of `excess`.
  struct Count {
    double value = 0; ///< z
    Vector excess;    ///< descending; usually the eigenvalues of K(z) - z
    Index offset = 0; ///< for roots that a pole of K, or a partial eigensolver, hides
    double noise = 0; ///< an excess this small is a root

    [[nodiscard]] Index total() const { return offset + (excess.array() > 0).count(); }
  };

  struct NullSpace {
    Matrix vectors;  ///< the signal parts of eigenvectors, as columns
    Matrix products; ///< of the whole eigenvectors with each other: vectors^T (I - K') vectors
  };

  virtual ~ReducedEquation() = default;
  [[nodiscard]] virtual Count count(double position) = 0;
  /// For `size` entries of the excess from `first`, which vanish here.
  [[nodiscard]] virtual NullSpace null_space(double position, Index first, Index size) = 0;
};

/// From a symmetric K(z), which falls with z, and its derivative. Positions are z itself.
class MatrixEquation final : public ReducedEquation {
public:
  using Function = std::function<Matrix(double z)>;

  MatrixEquation(Function matrix, Function derivative)
      : matrix_(std::move(matrix)), derivative_(std::move(derivative)) {}

  [[nodiscard]] Matrix matrix(double z) const;
  [[nodiscard]] Count count(double z) override;
  [[nodiscard]] NullSpace null_space(double z, Index first, Index size) override;

private:
  Function matrix_;
  Function derivative_;
};

struct Root {
  double value = 0;
  /// The signal part of its unit eigenvector, whose squared length is the residue (5.3).
  Vector vector;
};

/// Every root between two positions in one gap, descending, and each as often as its multiplicity.
/// It throws ComputationFailed if K is seen to rise.
[[nodiscard]] std::vector<Root> find_roots(ReducedEquation& equation, double low, double high);

/// The labelled roots and the margins of your own equation, above a positive threshold that lies
/// above its bulk. The columns of `teacher` are unit vectors in K's coordinates. A CrossingTracker
/// turns the margins along a path into contact times.
[[nodiscard]] Spectrum outlier_spectrum(MatrixEquation equation, const MatrixRef& teacher,
                                        double threshold);

} // namespace bbpflow
