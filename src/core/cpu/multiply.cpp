// Matrix products for thin and small shapes. Operands are used in place, a by broadcasts and b by
// rows, and threads share out whole tiles of c, so each sum has one fixed order.
#include "core/backend.hpp"
#include "core/cpu/kernels.hpp"
#include "core/cpu/transpose.hpp"

#include <array>
#include <utility>

namespace bbpflow::detail {
namespace {

// So many strips of b, this deep, fit well into a second-level cache.
constexpr Index most_strips = 8;
constexpr Index depth_block =
    pack_bytes == 64 ? 256 : 128; ///< narrower vectors go with smaller caches
constexpr Index row_grain = 24;   ///< a multiple of every tile height

/// The tallest tile whose sums fit in the vector registers.
constexpr int tile_height(int width) {
  constexpr int sums = pack_bytes == 64 ? 24 : 12;
  return std::min(8, sums / width);
}

/// The product of some rows of op(a) with one panel of b.
template <class Scalar>
struct Panel {
  const Scalar* a;
  Index a_row_step;
  Index a_depth_step;
  Index prefetch_step; ///< walks the rows of a that come next
  View<Scalar> b;
  View<Scalar> c;
  Scalar alpha;
  Scalar beta;
};

template <class Scalar>
Panel<Scalar> panel_of(View<Scalar> a, View<Scalar> b, View<Scalar> c,
                       const Product<Scalar>& form) {
  return {.a = a.data,
          .a_row_step = form.transpose_a ? 1 : a.stride,
          .a_depth_step = form.transpose_a ? a.stride : 1,
          .prefetch_step = form.transpose_a ? a.stride : 64 / Index{sizeof(Scalar)},
          .b = b,
          .c = c,
          .alpha = form.alpha,
          .beta = form.beta};
}

template <int Height, int Width, class Scalar>
[[gnu::always_inline]] inline void multiply_tile(const Panel<Scalar>& panel, Index first_row) {
  Pack<Scalar> sums[Height][Width] = {};
  const Scalar* a = panel.a + (first_row * panel.a_row_step);
  const Scalar* b = panel.b.data;
  const Scalar* next_a = a + (row_grain * panel.a_row_step);
  for (Index l = 0; l < panel.b.rows; ++l, a += panel.a_depth_step, b += panel.b.stride) {
    __builtin_prefetch(next_a, 0, 2);
    next_a += panel.prefetch_step;
    Pack<Scalar> row[Width];
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) {
      row[j] = in_register(load(b + (j * lanes<Scalar>)));
    }
#pragma GCC unroll 8
    for (int i = 0; i < Height; ++i) {
      const Scalar factor = a[i * panel.a_row_step];
#pragma GCC unroll 4
      for (int j = 0; j < Width; ++j) {
        sums[i][j] += factor * row[j];
      }
    }
  }
  const View<Scalar> c = panel.c;
  const Scalar alpha = panel.alpha;
  const Scalar beta = panel.beta;
#pragma GCC unroll 8
  for (int i = 0; i < Height; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) {
      Scalar* to = c.row(first_row + i) + (j * lanes<Scalar>);
      const Pack<Scalar> value =
          beta == 0 ? alpha * sums[i][j] : (alpha * sums[i][j]) + (beta * load(to));
      store_first(to, value, j + 1 < Width ? lanes<Scalar> : c.cols - (j * lanes<Scalar>));
    }
  }
}

template <int Width, class Scalar>
[[gnu::noinline]] void multiply_panel(const Panel<Scalar>& panel) {
  constexpr int height = tile_height(Width);
  const Index rows = panel.c.rows;
  Index row = 0;
  for (; row + height <= rows; row += height) {
    if (panel.b.rows > 32) { // long enough for the tile of c to arrive in time
      for (int i = 0; i < height; ++i) {
        for (int j = 0; j < Width; ++j) {
          __builtin_prefetch(panel.c.row(row + i) + (j * lanes<Scalar>), 1, 2);
        }
      }
    }
    multiply_tile<height, Width>(panel, row);
  }
  if (height > 6 && row + 6 <= rows) {
    multiply_tile<std::min(height, 6), Width>(panel, row);
    row += 6;
  }
  if (height > 4 && row + 4 <= rows) {
    multiply_tile<4, Width>(panel, row);
    row += 4;
  }
  if (row + 2 <= rows) {
    multiply_tile<2, Width>(panel, row);
    row += 2;
  }
  if (row < rows) {
    multiply_tile<1, Width>(panel, row);
  }
}

/// A run of columns of b, in place or gathered.
template <class Scalar>
struct Strip {
  Index col;
  View<Scalar> b;
};

/// Copies each strip to contiguous memory, where it stays in the second-level cache.
template <class Scalar>
void gather(std::span<Strip<Scalar>> strips) {
  thread_local const Buffer<Scalar> copies =
      allocate_on_host<Scalar>(1, most_strips * depth_block * widest_panel * lanes<Scalar>);
  constexpr Index room = depth_block * widest_panel * lanes<Scalar>;
  for (Index l = 0; l < strips.front().b.rows; ++l) {
    for (Index i = 0; i < std::ssize(strips); ++i) {
      const View<Scalar> b = strips[i].b;
      Scalar* to = copies.data + (i * room) + (l * packs<Scalar>(b.cols) * lanes<Scalar>);
      for (Index col = 0; col < b.cols; col += lanes<Scalar>) {
        store(to + col, load(b.row(l) + col));
      }
    }
  }
  for (Index i = 0; i < std::ssize(strips); ++i) {
    strips[i].b.data = copies.data + (i * room);
    strips[i].b.stride = packs<Scalar>(strips[i].b.cols) * lanes<Scalar>;
  }
}

/// One thread's share of a product: every `parts`-th group of rows.
template <class Scalar>
struct Share {
  View<Scalar> a;
  View<Scalar> b;
  View<Scalar> c;
  const Product<Scalar>& form;
  Index part;
  Index parts;

  void run() const {
    for (Index depth = 0; depth < std::max<Index>(b.rows, 1); depth += depth_block) {
      const View<Scalar> layer = b.row_range(depth, std::min(depth_block, b.rows - depth));
      std::array<Strip<Scalar>, most_strips> strips;
      std::size_t count = 0;
      for_each_panel(packs<Scalar>(c.cols), [&](Index width, Index first_pack) {
        const Index col = first_pack * lanes<Scalar>;
        const Index cols = std::min(width * lanes<Scalar>, c.cols - col);
        strips[count++] = {col, layer.col_range(col, cols)};
        if (count == strips.size() || col + cols == c.cols) {
          multiply_strips(std::span(strips).first(std::exchange(count, 0)), depth);
        }
      });
    }
  }

  /// Of a symmetric c, only tiles that reach the diagonal or lie above it.
  void multiply_strips(std::span<Strip<Scalar>> strips, Index depth) const {
    if (c.rows >= 2 * row_grain * parts && b.stride * Index{sizeof(Scalar)} > 1024) {
      gather(strips);
    }
    for (Index first = part * row_grain; first < c.rows; first += parts * row_grain) {
      for (const auto& [col, strip] : strips) {
        const Index rows =
            std::min(row_grain, (form.symmetric ? col + strip.cols : c.rows) - first);
        if (rows > 0) {
          Panel<Scalar> panel =
              panel_of(a, strip, c.row_range(first, rows).col_range(col, strip.cols), form);
          panel.a += (first * panel.a_row_step) + (depth * panel.a_depth_step);
          panel.beta = depth == 0 ? form.beta : Scalar{1};
          for_each_panel(packs<Scalar>(strip.cols),
                         [&](auto width, Index) { multiply_panel<width>(panel); });
        }
      }
    }
  }
};

/// Copies the upper triangle to the lower. Tiles on the diagonal are already whole.
template <class Scalar>
void mirror_upper_triangle(View<Scalar> c) {
  for (Index first = lanes<Scalar>; first < c.rows; first += lanes<Scalar>) {
    const Index count = std::min(lanes<Scalar>, c.rows - first);
    transpose(c.row_range(0, first).col_range(first, count),
              c.row_range(first, count).col_range(0, first));
  }
}

} // namespace

template <class Scalar>
void multiply(View<Scalar> a, View<Scalar> b, View<Scalar> c, const Product<Scalar>& form,
              int threads) {
  if (c.cols <= lanes<Scalar> && b.rows <= depth_block && c.rows <= 2 * row_grain) {
    return multiply_panel<1>(panel_of(a, b, c, form)); // too small to repay any planning
  }
  split_over_threads(useful_threads(threads, c.rows * c.cols * b.rows),
                     [&](int part, int parts) { Share<Scalar>{a, b, c, form, part, parts}.run(); });
  if (form.symmetric && c.cols > lanes<Scalar>) {
    mirror_upper_triangle(c);
  }
}

template void multiply(View<float>, View<float>, View<float>, const Product<float>&, int);
template void multiply(View<double>, View<double>, View<double>, const Product<double>&, int);
template void multiply(View<long double>, View<long double>, View<long double>,
                       const Product<long double>&, int);

} // namespace bbpflow::detail
