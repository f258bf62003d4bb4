// Matrix products for thin and small shapes. Operands are used in place, a by broadcasts and b by
// rows, and threads share out whole tiles of c, so each sum has one fixed order.
#include "core/backend.hpp"
#include "core/cpu/kernels.hpp"
#include "core/cpu/simd.hpp"

namespace bbpflow::detail {
namespace {

constexpr Index depth_block = 128; ///< a panel of b this deep stays in the first-level cache
constexpr Index row_block = 528;   ///< a block of a this tall stays in the second-level cache
constexpr Index row_grain = 24;    ///< a multiple of every tile height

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
  View<Scalar> b;
  View<Scalar> c;
  Scalar alpha;
  Scalar beta;
};

template <int Height, int Width, class Scalar>
[[gnu::always_inline]] inline void multiply_tile(const Panel<Scalar>& panel, Index first_row) {
  Pack<Scalar> sums[Height][Width] = {};
  const Scalar* a = panel.a + (first_row * panel.a_row_step);
  const Scalar* b = panel.b.data;
  for (Index l = 0; l < panel.b.rows; ++l, a += panel.a_depth_step, b += panel.b.stride) {
#pragma GCC unroll 8
    for (int i = 0; i < Height; ++i) {
      const Scalar factor = a[i * panel.a_row_step];
#pragma GCC unroll 4
      for (int j = 0; j < Width; ++j) {
        sums[i][j] += factor * load(b + (j * lanes<Scalar>));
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
      const Pack<Scalar> value = beta == 0 ? alpha * sums[i][j] : (alpha * sums[i][j]) + (beta * load(to));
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

/// The same, through a contiguous copy of a panel whose rows lie far apart.
template <int Width, class Scalar>
[[gnu::noinline]] void multiply_gathered_panel(Panel<Scalar> panel) {
  constexpr Index stride = Width * lanes<Scalar>;
  alignas(64) Scalar gathered[depth_block * stride];
  for (Index l = 0; l < panel.b.rows; ++l) {
    std::memcpy(gathered + (l * stride), panel.b.row(l), stride * sizeof(Scalar));
  }
  panel.b.data = gathered;
  panel.b.stride = stride;
  multiply_panel<Width>(panel);
}

/// Rows [first, last) of c. Of a symmetric c, only tiles that reach the diagonal or lie above it.
template <class Scalar>
void multiply_rows(View<Scalar> a, View<Scalar> b, View<Scalar> c, const Product<Scalar>& form,
                   Index first, Index last) {
  const Index row_step = form.transpose_a ? 1 : a.stride;
  const Index depth_step = form.transpose_a ? a.stride : 1;
  for (Index depth = 0; depth < std::max<Index>(b.rows, 1); depth += depth_block) {
    const View<Scalar> layer = b.row_range(depth, std::min(depth_block, b.rows - depth));
    for_each_panel(packs<Scalar>(c.cols), [&](auto width, Index first_pack) {
      const Index col = first_pack * lanes<Scalar>;
      const Index cols = std::min(width * lanes<Scalar>, c.cols - col);
      const Index rows = (form.symmetric ? std::min(last, col + cols) : last) - first;
      if (rows <= 0) {
        return;
      }
      const Panel<Scalar> panel{.a = a.data + (first * row_step) + (depth * depth_step),
                                .a_row_step = row_step,
                                .a_depth_step = depth_step,
                                .b = layer.col_range(col, cols),
                                .c = c.row_range(first, rows).col_range(col, cols),
                                .alpha = form.alpha,
                                .beta = depth == 0 ? form.beta : Scalar{1}};
      if (rows >= 2 * row_grain && b.stride * Index{sizeof(Scalar)} > 1024) {
        multiply_gathered_panel<width>(panel);
      } else {
        multiply_panel<width>(panel);
      }
    });
  }
}

/// Copies the upper triangle to the lower, in strips that use whole cache lines.
template <class Scalar>
void mirror_upper_triangle(View<Scalar> c) {
  constexpr Index strip = 16;
  for (Index first = 0; first < c.rows; first += strip) {
    for (Index i = first + 1; i < c.rows; ++i) {
      for (Index j = first; j < std::min(i, first + strip); ++j) {
        c.row(i)[j] = c.row(j)[i];
      }
    }
  }
}

} // namespace

template <class Scalar>
void multiply(View<Scalar> a, View<Scalar> b, View<Scalar> c, const Product<Scalar>& form,
              int threads) {
  split_over_threads(useful_threads(threads, c.rows * c.cols * b.rows), [&](int part, int parts) {
    // Short blocks, dealt in turn, balance the triangle of a symmetric product.
    const int blocks = parts > 1 && form.symmetric ? 4 * parts : parts;
    const Index block =
        parts == 1 ? row_block
                   : std::min(row_block, (((c.rows - 1) / (blocks * row_grain)) + 1) * row_grain);
    for (Index first = part * block; first < c.rows; first += parts * block) {
      multiply_rows(a, b, c, form, first, std::min(c.rows, first + block));
    }
  });
  if (form.symmetric && c.cols > lanes<Scalar>) {
    mirror_upper_triangle(c);
  }
}

template void multiply(View<float>, View<float>, View<float>, const Product<float>&, int);
template void multiply(View<double>, View<double>, View<double>, const Product<double>&, int);
template void multiply(View<long double>, View<long double>, View<long double>,
                       const Product<long double>&, int);

} // namespace bbpflow::detail
