// Transposition by square tiles, which are turned in the vector registers.
#pragma once

#include "core/buffer.hpp"
#include "core/cpu/simd.hpp"

#include <utility>

namespace bbpflow::detail {

/// Lanes of a and b by turns, from the lane `First` of each.
template <std::size_t First, class Real, std::size_t... Lane>
[[gnu::always_inline]] inline Real interleave(Real a, Real b,
                                              std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + (Lane / 2) + (Lane % 2 * sizeof...(Lane)))...);
}

/// Of at most as many rows and columns as a pack has lanes. It reads nothing beyond them.
template <class Scalar>
void transpose_tile(View<Scalar> from, View<Scalar> to) {
  constexpr std::size_t size = lanes<Scalar>;
  if constexpr (size > 1) {
    if (from.entries() == size * size) {
      Pack<Scalar> rows[size];
#pragma GCC unroll 16
      for (std::size_t i = 0; i < size; ++i) {
        rows[i] = load(from.row(i));
      }
#pragma GCC unroll 4
      for (std::size_t done = 1; done < size; done *= 2) {
        Pack<Scalar> next[size];
#pragma GCC unroll 8
        for (std::size_t i = 0; i < size / 2; ++i) {
          const std::make_index_sequence<size> all;
          next[2 * i] = interleave<0>(rows[i], rows[i + (size / 2)], all);
          next[(2 * i) + 1] = interleave<size / 2>(rows[i], rows[i + (size / 2)], all);
        }
        std::memcpy(rows, next, sizeof rows);
      }
#pragma GCC unroll 16
      for (std::size_t i = 0; i < size; ++i) {
        store(to.row(i), rows[i]);
      }
      return;
    }
  }
  for (std::ptrdiff_t i = 0; i < from.rows; ++i) {
    for (std::ptrdiff_t j = 0; j < from.cols; ++j) {
      to.row(j)[i] = from.row(i)[j];
    }
  }
}

template <class Scalar>
void transpose(View<Scalar> from, View<Scalar> to) {
  for (std::ptrdiff_t i = 0; i < from.rows; i += lanes<Scalar>) {
    const std::ptrdiff_t rows = std::min(lanes<Scalar>, from.rows - i);
    for (std::ptrdiff_t j = 0; j < from.cols; j += lanes<Scalar>) {
      const std::ptrdiff_t cols = std::min(lanes<Scalar>, from.cols - j);
      transpose_tile(from.row_range(i, rows).col_range(j, cols),
                     to.row_range(j, cols).col_range(i, rows));
    }
  }
}

} // namespace bbpflow::detail
