// The tuned CPU kernels behind the back end. docs/performance.md says why each is our own.
#pragma once

#include "core/cpu/tridiagonal.hpp"

#include <functional>
#include <span>
#include <vector>

namespace bbpflow::detail {

struct Samples;
struct Stream;
template <class Scalar>
struct Product;

/// A zeroed matrix whose rows start on cache lines.
template <class Scalar>
Buffer<Scalar> allocate_on_host(std::ptrdiff_t rows, std::ptrdiff_t cols);

template <class Scalar>
void multiply(View<Scalar> a, View<Scalar> b, View<Scalar> c, const Product<Scalar>& form,
              int threads);

template <class Scalar>
void fill_normal(View<Scalar> x, const Stream& stream, Samples samples, int threads);

/// Householder reduction to tridiagonal form, then a tridiagonal solver. It keeps its work space.
template <class Scalar>
class SymmetricEigensolver {
public:
  /// Replaces x by its eigenvectors, as rows, in order of decreasing eigenvalue.
  void solve(View<Scalar> x, std::span<Scalar> values, int threads);
  /// Multiplies `columns`, of which there are no more than rows, from the left by that matrix. It
  /// does not form it, which saves most of the work if they are few.
  void project(View<Scalar> x, std::span<Scalar> values, View<Scalar> columns);

private:
  using Size = std::ptrdiff_t;

  void reserve(Size size);
  /// Copies x, over the scale that it returns.
  Scalar take(View<Scalar> x);
  void put_in_order(Scalar scale, std::span<Scalar> values, View<Scalar> x);
  void tridiagonalize();
  void accumulate_reflections();
  void diagonalize(View<Scalar> work);

  Size size_ = 0;
  int threads_ = 1;
  Buffer<Scalar> matrix_;  ///< ends with reflection m in row m
  Buffer<Scalar> vectors_; ///< eigenvectors, as rows
  Buffer<Scalar> scratch_;
  std::vector<Scalar> diagonal_;
  std::vector<Scalar> off_diagonal_;
  TridiagonalQr<Scalar> qr_;
  Buffer<Scalar> tridiagonal_vectors_;
  std::vector<Size> order_;
};

/// Calls `work(part, parts)` once for each of `parts` shares, on that many threads.
void run_shares(int parts, const std::function<void(int, int)>& work);

/// Serial and parallel runs go through one compiled copy of `work`, so they round alike.
template <class Work>
void split_over_threads(int parts, const Work& work) {
  run_shares(parts, std::cref(work));
}

/// How many of `threads` pay for their start on this many multiply-adds.
inline int useful_threads(int threads, std::ptrdiff_t operations) {
  constexpr std::ptrdiff_t operations_per_thread = 250'000;
  return operations >= threads * operations_per_thread
             ? threads
             : static_cast<int>(operations / operations_per_thread);
}

} // namespace bbpflow::detail
