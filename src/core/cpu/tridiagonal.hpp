// Eigenpairs of a symmetric tridiagonal matrix whose norm is of order one. Both solvers leave the
// eigenvalues, unsorted, on the diagonal.
#pragma once

#include "core/buffer.hpp"

#include <span>
#include <vector>

namespace bbpflow::detail {

template <class Scalar>
struct Tridiagonal {
  std::span<Scalar> diagonal;
  Scalar* off_diagonal;

  [[nodiscard]] Tridiagonal part(std::ptrdiff_t first, std::ptrdiff_t count) const {
    return {diagonal.subspan(first, count), off_diagonal + first};
  }
};

/// Shifted QR sweeps: the faster way for small matrices. It keeps its work space.
template <class Scalar>
class TridiagonalQr {
public:
  /// Multiplies `basis` from the left by the eigenvectors, as rows. It rewrites whole packs.
  void solve(Tridiagonal<Scalar> matrix, View<Scalar> basis);

private:
  using Size = std::ptrdiff_t;
  struct Rotation {
    Scalar cosine;
    Scalar sine;
  };
  /// Rotations of the row pairs (first, first + 1) to (last - 1, last).
  struct Sweep {
    Size first;
    Size last;
  };

  void sweep(Tridiagonal<Scalar> matrix, Size first, Size last);
  void apply_rotations(View<Scalar> basis);

  std::vector<Rotation> rotations_;
  Size waiting_rotations_ = 0;
  std::vector<Sweep> sweeps_;
};

/// Cuppen's divide and conquer, which turns most of the work into matrix products. `vectors` must
/// be zero, and gets the eigenvectors as rows; `work` and `other_work` have its shape.
template <class Scalar>
void divide_and_conquer(Tridiagonal<Scalar> matrix, View<Scalar> vectors, View<Scalar> work,
                        View<Scalar> other_work, int threads);

} // namespace bbpflow::detail
