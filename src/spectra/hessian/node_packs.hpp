// Arithmetic on one node in each SIMD lane. The Hessian's theory is sums over thousands of nodes of
// a few numbers each, a shape on which general matrix products spend most of their time packing.
#pragma once

#include "bbpflow/core/matrix.hpp"
#include "core/cpu/simd.hpp"

#include <complex>
#include <memory>

namespace bbpflow::detail {

using RealPack = Pack<double>;

struct ComplexPack {
  RealPack re;
  RealPack im;
};

inline ComplexPack operator+(ComplexPack a, ComplexPack b) {
  return {a.re + b.re, a.im + b.im};
}
inline ComplexPack operator-(ComplexPack a, ComplexPack b) {
  return {a.re - b.re, a.im - b.im};
}
inline ComplexPack operator*(RealPack a, ComplexPack b) {
  return {a * b.re, a * b.im};
}
inline ComplexPack operator*(ComplexPack a, ComplexPack b) {
  return {(a.re * b.re) - (a.im * b.im), (a.re * b.im) + (a.im * b.re)};
}

inline RealPack broadcast(double x) {
  return x - RealPack{};
}
inline ComplexPack broadcast(std::complex<double> x) {
  return {broadcast(x.real()), broadcast(x.imag())};
}

inline RealPack reciprocal(RealPack x) {
  return 1 / x;
}
inline ComplexPack reciprocal(ComplexPack x) {
  return 1 / ((x.re * x.re) + (x.im * x.im)) * ComplexPack{x.re, -x.im};
}

inline ComplexPack in_register(ComplexPack x) {
  return {in_register(x.re), in_register(x.im)};
}

inline double total(RealPack x) {
  return sum_lanes<double>(x);
}
inline std::complex<double> total(ComplexPack x) {
  return {total(x.re), total(x.im)};
}

template <class Scalar>
using NodePack = decltype(broadcast(Scalar{}));

/// One column of a table with a row for each node. Lanes beyond the last node are zero.
template <class Table>
[[gnu::always_inline]] inline RealPack column_pack(const Table& table, Index pack,
                                                   Index column = 0) {
  const Index first = pack * lanes<double>;
  const double* entries = table.data() + (column * table.rows()) + first;
  if (first + lanes<double> <= table.rows()) {
    return load(entries);
  }
  RealPack rest{};
  for (Index lane = 0; first + lane < table.rows(); ++lane) {
    rest[lane] = entries[lane];
  }
  return rest;
}

/// y_j = sum_i x(i) matrix(i, j).
template <class Scalar, class Read>
[[gnu::always_inline]] inline void
combine_packs(const Read& x, const Eigen::MatrixX<Scalar>& matrix, NodePack<Scalar>* y) {
  Index first = 0;
  const auto panels = [&]<int Width>() {
    for (; first + Width <= matrix.cols(); first += Width) {
      NodePack<Scalar> sums[Width] = {};
      for (Index i = 0; i < matrix.rows(); ++i) {
        const auto entry = x(i);
#pragma GCC unroll 8
        for (int j = 0; j < Width; ++j) {
          sums[j] = sums[j] + (entry * broadcast(matrix(i, first + j)));
        }
      }
#pragma GCC unroll 8
      for (int j = 0; j < Width; ++j) {
        y[first + j] = sums[j];
      }
    }
  };
  panels.template operator()<8>();
  panels.template operator()<4>();
  panels.template operator()<1>();
}

/// The sum over nodes of a b^T. Each pack of nodes writes its a and b to next(), in turn.
template <class Scalar>
class OuterSum {
public:
  using Entry = NodePack<Scalar>;

  /// `symmetric` promises that the sum's leading square is.
  OuterSum(Index rows, Index cols, bool symmetric = false)
      : sum_(Eigen::MatrixX<Scalar>::Zero(rows, cols)), symmetric_(symmetric),
        stride_((rows + cols + tile) | 1), block_(std::make_unique<Entry[]>(stride_ * capacity)) {}

  std::pair<Entry*, Entry*> next() {
    if (held_ == capacity) {
      flush();
    }
    Entry* a = &block_[stride_ * held_++];
    return {a, a + sum_.rows()};
  }

  [[nodiscard]] Eigen::MatrixX<Scalar> sum() {
    flush();
    for (Index i = 0; symmetric_ && i < sum_.rows(); ++i) {
      sum_.row(i).head(i) = sum_.col(i).head(i).transpose();
    }
    return sum_;
  }

private:
  static constexpr Index capacity = 48;
  static constexpr Index tile = std::is_same_v<Scalar, double> ? 3 : 2;

  void flush() {
    for (Index row = 0; row < sum_.rows(); row += tile) {
      for (Index col = symmetric_ ? row : 0; col < sum_.cols(); col += tile) {
        add_tile(row, col);
      }
    }
    held_ = 0;
  }

  void add_tile(Index row, Index col) {
    Entry sums[tile][tile] = {};
    for (const Entry* a = block_.get(); a != block_.get() + (stride_ * held_); a += stride_) {
      Entry right[tile];
#pragma GCC unroll 3
      for (Index j = 0; j < tile; ++j) {
        right[j] = in_register(a[sum_.rows() + col + j]);
      }
#pragma GCC unroll 3
      for (Index i = 0; i < tile; ++i) {
        const Entry left = in_register(a[row + i]);
#pragma GCC unroll 3
        for (Index j = 0; j < tile; ++j) {
          sums[i][j] = sums[i][j] + (left * right[j]);
        }
      }
    }
#pragma GCC unroll 9
    for (Index n = 0; n < tile * tile; ++n) {
      if (row + (n / tile) < sum_.rows() && col + (n % tile) < sum_.cols()) {
        sum_(row + (n / tile), col + (n % tile)) += total(sums[n / tile][n % tile]);
      }
    }
  }

  Eigen::MatrixX<Scalar> sum_;
  bool symmetric_;
  Index stride_; ///< with room for a tile that overhangs
  std::unique_ptr<Entry[]> block_;
  Index held_ = 0;
};

} // namespace bbpflow::detail
