// The singular value decomposition, from products and a symmetric eigensolver alone.
#pragma once

#include "core/backend.hpp"

#include <vector>

namespace bbpflow::detail {

/// Singular values below this multiple of the rounding unit times |G|_F count as zero.
inline constexpr int rank_cut_in_ulps = 16;

/// The eigenvectors of G^T G resolve a singular value s only to rounding times (s_1/s)^2. So each
/// pass keeps the band of values that it resolves to `accuracy`, projects their left vectors out
/// of the other columns of G V, and leaves those to the next pass. One pass is the usual case.
template <class Scalar>
class SingularSystem {
public:
  using Wide = std::common_type_t<Scalar, double>;

  static constexpr double default_accuracy = sizeof(Scalar) == 4   ? 3e-4
                                             : sizeof(Scalar) == 8 ? 1e-10
                                                                   : 1e-14;

  SingularSystem(Backend<Scalar>& backend, Index rows, Index cols,
                 double accuracy = default_accuracy);

  /// Decomposes g, which it overwrites and goes on using. Values need resolving only against
  /// `floor`, where that is larger. False if g is not finite.
  [[nodiscard]] bool compute(View<Scalar> g, Wide floor = 0);

  /// The unit of squares(), gains and left().
  [[nodiscard]] Wide unit() const { return unit_; }
  /// Squared singular values above the rank cut, largest first.
  [[nodiscard]] std::span<const Scalar> squares() const { return {squares_.data(), rank_}; }
  /// Right singular vectors, as rows.
  [[nodiscard]] View<Scalar> right() const { return right_.row_range(0, std::ssize(squares())); }
  /// Left singular vectors times their values, as columns.
  [[nodiscard]] View<Scalar> left();

  /// out = U diag(gains * values) V^T + beta out.
  void recombine(std::span<const Scalar> gains, Scalar beta, View<Scalar> out);

private:
  void rotate_columns(Index first, View<Scalar> vectors);
  void project_out(Index resolved);

  Backend<Scalar>& backend_;
  Scalar band_ratio_;
  View<Scalar> g_;
  bool rotated_ = false; ///< whether g_ holds G V instead of G
  Wide unit_ = 1;
  std::size_t rank_ = 0;
  std::vector<Scalar> squares_;
  Buffer<Scalar> right_;
  Buffer<Scalar> small_;
  Buffer<Scalar> other_small_;
  Buffer<Scalar> tall_;
};

/// A = left diag(values) right^T, without the values below the rank cut.
struct ThinSvd {
  Matrix left;
  Vector values;
  Matrix right;
};

ThinSvd thin_svd(const MatrixRef& a);

/// Its values, and the first `rows` rows of its left vectors; often at a third of the cost.
ThinSvd top_of_thin_svd(const MatrixRef& a, Index rows);

/// The largest singular value, or zero for an empty matrix.
double spectral_norm(const MatrixRef& a);

/// Eigenvalues in decreasing order, with eigenvectors as columns.
struct Eigenpairs {
  Vector values;
  Matrix vectors;
};

Eigenpairs symmetric_eigenpairs(const MatrixRef& a);

} // namespace bbpflow::detail
