#pragma once

#include "bbpflow/core/matrix.hpp"

#include <complex>
#include <vector>

namespace bbpflow::detail {

/// For each of some eigenvalues e of E, the law of the residual r = x^T E x when it is weighted by
/// the square of x's coordinate along that eigenvector.
struct TiltedLaws {
  Vector means; ///< m1(e)
  /// The weights of r^2 on the nodes sum to m2(e). They vary smoothly with e, so they are kept as a
  /// few shapes, in columns, and a row of their amounts for each e.
  Matrix shapes;
  Matrix amounts;

  /// For each e, the weighted sum of each column, which has a value for each node.
  [[nodiscard]] Matrix sums(const MatrixRef& columns) const {
    return amounts * shapes.transpose().lazyProduct(columns).eval();
  }
};

/// The residual's law on a grid, from its characteristic function.
class ResidualLaw {
public:
  /// Annealed: nodes beyond the 1/n quantiles move onto them.
  ResidualLaw(const Vector& eigenvalues, Index samples);
  /// Quenched, on these residuals.
  ResidualLaw(const Vector& eigenvalues, const Vector& residuals);

  /// Moves all nodes to zero, which makes the noise Gaussian.
  void make_gaussian();

  [[nodiscard]] const Vector& nodes() const { return nodes_; }
  [[nodiscard]] TiltedLaws tilted(const Vector& tilts) const;

private:
  explicit ResidualLaw(const Vector& eigenvalues);
  [[nodiscard]] Vector probabilities(double tilt) const;

  double trace_;
  double twice_risk_;
  Vector grid_;
  Eigen::VectorXcd transform_;
  Vector nodes_;
  std::vector<Index> node_of_; ///< for each grid point, or -1
  Vector likelihoods_;         ///< quenched: the sample's share of each grid point over the law's
};

} // namespace bbpflow::detail
