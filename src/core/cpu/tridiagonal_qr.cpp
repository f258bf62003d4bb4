#include "bbpflow/core/error.hpp"
#include "core/cpu/simd.hpp"
#include "core/cpu/tridiagonal.hpp"

#include <limits>

namespace bbpflow::detail {
namespace {

/// Rotates each row of a panel with the next, from the top down.
template <int Width, class Scalar, class Rotation>
void rotate(View<Scalar> z, const Rotation* rotations) {
  Pack<Scalar> carried[Width];
#pragma GCC unroll 4
  for (int j = 0; j < Width; ++j) {
    carried[j] = load(z.data + (j * lanes<Scalar>));
  }
  for (std::ptrdiff_t i = 0; i + 1 < z.rows; ++i) {
    const auto [c, s] = rotations[i];
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) {
      const Pack<Scalar> next = load(z.row(i + 1) + (j * lanes<Scalar>));
      store(z.row(i) + (j * lanes<Scalar>), (s * next) + (c * carried[j]));
      carried[j] = (-s * carried[j]) + (c * next);
    }
  }
#pragma GCC unroll 4
  for (int j = 0; j < Width; ++j) {
    store(z.row(z.rows - 1) + (j * lanes<Scalar>), carried[j]);
  }
}

} // namespace

template <class Scalar>
void TridiagonalQr<Scalar>::solve(Tridiagonal<Scalar> matrix, View<Scalar> basis) {
  constexpr Size sweeps_per_pass = 24;
  const Size size = std::ssize(matrix.diagonal);
  // No shift can split two eigenvalues that are closer than their own rounding.
  const auto negligible = [&](Size i) {
    const Scalar beside = std::abs(matrix.diagonal[i]) + std::abs(matrix.diagonal[i + 1]);
    return std::abs(matrix.off_diagonal[i]) <=
           std::numeric_limits<Scalar>::epsilon() * std::max<Scalar>(1, beside);
  };
  rotations_.resize(sweeps_per_pass * size);
  waiting_rotations_ = 0;
  sweeps_.clear();
  Size sweeps_left = 30 * size;
  for (Size last = size - 1; last > 0;) {
    if (negligible(last - 1)) {
      --last;
      continue;
    }
    if (--sweeps_left < 0) {
      throw ComputationFailed("the eigensolver did not converge");
    }
    Size first = last - 1;
    while (first > 0 && !negligible(first - 1)) {
      --first;
    }
    if (std::ssize(sweeps_) == sweeps_per_pass) {
      apply_rotations(basis);
    }
    sweep(matrix, first, last);
  }
  apply_rotations(basis);
}

// One step T - shift = QR, T = RQ + shift, with Wilkinson's shift. The explicit form has the
// shortest chain from one rotation to the next, and errs only by rounding in the norm of T.
template <class Scalar>
void TridiagonalQr<Scalar>::sweep(Tridiagonal<Scalar> matrix, Size first, Size last) {
  Scalar* d = matrix.diagonal.data();
  Scalar* e = matrix.off_diagonal;
  const Scalar gap = (d[last - 1] - d[last]) / 2;
  const Scalar coupling = e[last - 1] * e[last - 1];
  const Scalar shift =
      d[last] - (coupling / (gap + std::copysign(std::sqrt((gap * gap) + coupling), gap)));

  Rotation* rotation = rotations_.data() + waiting_rotations_; // NOLINT(misc-const-correctness)
  Scalar pivot = d[first] - shift;
  Scalar c = 1;
  Scalar s = 0;
  for (Size i = first; i < last; ++i) {
    const Scalar below = e[i];
    const Scalar next = d[i + 1] - shift;
    const Scalar beside = c * below;
    const Scalar kept = c * pivot;
    const Scalar squared_length = (pivot * pivot) + (below * below);
    const Scalar length = std::sqrt(squared_length);
    const Scalar inverse_square = 1 / squared_length;
    if (i > first) {
      e[i - 1] = s * length;
    }
    s = below * inverse_square * length;
    c = pivot * inverse_square * length;
    pivot = ((pivot * next) - (below * beside)) * inverse_square * length;
    d[i] = kept + (s * ((c * beside) + (s * next))) + shift;
    *rotation++ = {c, s};
  }
  e[last - 1] = s * pivot;
  d[last] = (c * pivot) + shift;
  waiting_rotations_ += last - first;
  sweeps_.push_back({first, last});
}

// All waiting sweeps pass over one panel while it is in the first-level cache.
template <class Scalar>
void TridiagonalQr<Scalar>::apply_rotations(View<Scalar> basis) {
  for_each_panel(packs<Scalar>(basis.cols), [&](auto width, Size first_pack) {
    const Rotation* rotations = rotations_.data();
    for (const auto [first, last] : sweeps_) {
      rotate<width>(
          basis.row_range(first, last - first + 1).col_range(first_pack * lanes<Scalar>, 0),
          rotations);
      rotations += last - first;
    }
  });
  sweeps_.clear();
  waiting_rotations_ = 0;
}

template class TridiagonalQr<float>;
template class TridiagonalQr<double>;
template class TridiagonalQr<long double>;

} // namespace bbpflow::detail
