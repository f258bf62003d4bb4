// Matrices in a back end's memory. Only the back end that allocated one may read it.
#pragma once

#include <cstddef>
#include <memory>

namespace bbpflow::detail {

/// A window on a row-major matrix. Kernels may read, but never write, up to 64 bytes past a row.
template <class Scalar>
struct View {
  using Size = std::ptrdiff_t;

  Scalar* data = nullptr;
  Size rows = 0;
  Size cols = 0;
  Size stride = 0;

  [[nodiscard]] constexpr Scalar* row(Size i) const { return data + (i * stride); }
  [[nodiscard]] constexpr Size entries() const { return rows * cols; }
  [[nodiscard]] View row_range(Size first, Size count) const {
    return {row(first), count, cols, stride};
  }
  [[nodiscard]] View col_range(Size first, Size count) const {
    return {data + first, rows, count, stride};
  }
  [[nodiscard]] View corner(Size height, Size width) const { return {data, height, width, stride}; }
};

/// A view that keeps its memory alive.
template <class Scalar>
struct Buffer : View<Scalar> {
  std::shared_ptr<void> owner;
};

} // namespace bbpflow::detail
