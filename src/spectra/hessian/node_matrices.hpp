#pragma once

#include "spectra/dyson/equation.hpp"
#include "spectra/hessian/law.hpp"
#include "spectra/hessian/node_packs.hpp"

namespace bbpflow::detail {

/// basis^T x basis, without conjugation.
template <class Scalar>
Eigen::MatrixX<Scalar> turned(const Eigen::MatrixX<Scalar>& x,
                              const std::type_identity_t<Eigen::MatrixX<Scalar>>& basis) {
  const Eigen::MatrixX<Scalar> half = x.lazyProduct(basis);
  return basis.transpose().lazyProduct(half);
}

/// T = A (1 - g A)^-1 at every node, which at g = 0 is A. In g's eigenbasis it is diagonal plus
/// rank one, so a node costs O(P). Vectors on the frame are r x P.
template <class Scalar>
class NodeMatrices {
public:
  using Dense = Eigen::MatrixX<Scalar>;

  NodeMatrices(const Nodes& nodes, const Dense& g);

  [[nodiscard]] const Dense& mean() const { return averages().mean; }
  /// <T x T>, for a symmetric x.
  [[nodiscard]] Dense sandwich(const Dense& x) const;
  [[nodiscard]] Sheet sheet() const { return sheet_; }
  [[nodiscard]] const Eigen::VectorX<Scalar>& eigenvalues() const { return values_; }

  // For a real g:

  /// K = <T (x) xi xi^T>.
  [[nodiscard]] Matrix lifted() const;
  /// K v, or with `less_plain` that of T - A.
  [[nodiscard]] Matrix lifted_times(const Matrix& v, bool less_plain) const;
  /// <T x T (x) xi xi^T> v.
  [[nodiscard]] Matrix lifted_sandwich_times(const Matrix& x, const Matrix& v) const;

private:
  using Entry = NodePack<Scalar>;

  /// T = diag(diagonal) + factor v v^T, for one pack of nodes.
  struct Terms {
    const Entry* diagonal;
    const Entry* v;
    Entry factor;
  };

  struct Averages {
    Dense mean;
    /// In g's eigenbasis: of T's entries with each other, or for many neurons of its diagonal
    /// term's.
    Dense products;
  };

  [[nodiscard]] Index width() const { return values_.size(); }
  [[nodiscard]] Terms terms(Index pack) const;
  void resolve_nodes();
  [[nodiscard]] const Averages& averages() const;
  void write_pairs(Index pack, Entry* pairs) const;
  /// y = T x, where y may be x.
  void multiply(Index pack, const Entry* x, Entry* y) const;
  /// <xi y^T>, where `map(pack, x, y)` makes y from x = v^T xi, in g's eigenbasis.
  template <class Map>
  [[nodiscard]] Matrix through_frame(const Matrix& v, const Map& map) const;

  const Nodes& nodes_;
  Index packs_;
  Eigen::VectorX<Scalar> values_;
  Dense basis_; ///< its transpose is its inverse, also when it is complex
  std::unique_ptr<Entry[]> terms_;
  Sheet sheet_;
  mutable Averages averages_; ///< made when first needed
};

template <>
Matrix NodeMatrices<double>::lifted() const;
template <>
Matrix NodeMatrices<double>::lifted_times(const Matrix& v, bool less_plain) const;
template <>
Matrix NodeMatrices<double>::lifted_sandwich_times(const Matrix& x, const Matrix& v) const;

} // namespace bbpflow::detail
