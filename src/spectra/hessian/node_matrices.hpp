#pragma once

#include "spectra/dyson/equation.hpp"
#include "spectra/hessian/law.hpp"

namespace bbpflow::detail {

/// Where entry (a, b) of a symmetric matrix stands among its pairs.
inline Index pair_index(Index a, Index b) {
  return (std::max(a, b) * (std::max(a, b) + 1) / 2) + std::min(a, b);
}

/// The products of each two columns.
template <class Scalar>
Eigen::MatrixX<Scalar> column_pairs(const Eigen::MatrixX<Scalar>& x) {
  Eigen::MatrixX<Scalar> pairs(x.rows(), pair_index(x.cols(), 0));
  for (Index a = 0; a < x.cols(); ++a) {
    for (Index b = 0; b <= a; ++b) {
      pairs.col(pair_index(a, b)) = x.col(a).cwiseProduct(x.col(b));
    }
  }
  return pairs;
}

/// T = A (1 - g A)^-1 at every node, which at g = 0 is A. In g's eigenbasis it is diagonal plus
/// rank one, so a node costs O(P).
template <class Scalar>
class NodeMatrices {
public:
  using Dense = Eigen::MatrixX<Scalar>;

  NodeMatrices(const Nodes& nodes, const Dense& g);

  [[nodiscard]] Dense mean() const;
  /// <T x T>.
  [[nodiscard]] Dense sandwich(const Dense& x) const;
  /// Each row times its node's T.
  [[nodiscard]] Dense times(const Dense& rows) const;
  /// A row for each node, with T's pairs.
  [[nodiscard]] Dense pairs() const;

  [[nodiscard]] Sheet sheet() const;
  [[nodiscard]] const Eigen::VectorX<Scalar>& eigenvalues() const { return values_; }

private:
  const Nodes& nodes_;
  Eigen::VectorX<Scalar> values_;
  Dense basis_; ///< its transpose is its inverse, also when it is complex
  Dense diagonal_;
  Dense v_;
  Eigen::VectorX<Scalar> factor_;   ///< of v v^T
  mutable Dense diagonal_products_; ///< made for the first sandwich
};

} // namespace bbpflow::detail
