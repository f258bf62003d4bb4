// The symmetric eigenproblem, arranged so that every O(n^3) loop runs along rows in registers.
#include "core/backend.hpp"
#include "core/cpu/kernels.hpp"
#include "core/cpu/transpose.hpp"

#include <limits>
#include <numeric>

namespace bbpflow::detail {
namespace {

using Size = std::ptrdiff_t;

constexpr Size largest_for_qr = 96;
constexpr Size largest_whole = 64; ///< a multiple of every pack

template <class Scalar>
constexpr Scalar epsilon = std::numeric_limits<Scalar>::epsilon();

/// The reflection that is still to be applied, a -= v w^T + w v^T, and the next one, u.
template <class Scalar>
struct Pending {
  const Scalar* v;
  const Scalar* w;
  const Scalar* u;
};

/// Updates some rows of a, and adds their share of a u to `product`, in one pass. Of a, only the
/// square tiles on and below the diagonal are kept.
template <int Height, class Scalar>
[[gnu::always_inline]] inline void
update_and_multiply(View<Scalar> a, Size first, const Pending<Scalar> pending, Scalar* product) {
  const auto [v, w, u] = pending;
  Scalar v_row[Height];
  Scalar w_row[Height];
  Scalar u_row[Height];
  Pack<Scalar> dots[Height] = {};
#pragma GCC unroll 4
  for (int i = 0; i < Height; ++i) {
    v_row[i] = v[first + i];
    w_row[i] = w[first + i];
    u_row[i] = u[first + i];
  }
  const auto update = [&](Size col, Pack<Scalar> mirrored) {
    const Pack<Scalar> v_part = load(v + col);
    const Pack<Scalar> w_part = load(w + col);
    const Pack<Scalar> u_part = load(u + col);
#pragma GCC unroll 4
    for (int i = 0; i < Height; ++i) {
      Scalar* entry = a.row(first + i) + col;
      const Pack<Scalar> updated = load(entry) - (v_row[i] * w_part) - (w_row[i] * v_part);
      store(entry, updated);
      dots[i] += updated * u_part;
      mirrored += u_row[i] * updated;
    }
    return mirrored;
  };
  const Size diagonal = first / lanes<Scalar> * lanes<Scalar>;
  for (Size col = 0; col < diagonal; col += lanes<Scalar>) {
    store(product + col, update(col, load(product + col)));
  }
  update(diagonal, Pack<Scalar>{});
#pragma GCC unroll 4
  for (int i = 0; i < Height; ++i) {
    product[first + i] = sum_lanes<Scalar>(dots[i]);
  }
}

/// The same on a whole panel of columns, which is faster while a is small.
template <int Width, class Scalar>
void update_and_multiply_panel(View<Scalar> a, Size col, const Pending<Scalar> pending,
                               Scalar* product) {
  const auto [v, w, u] = pending;
  Pack<Scalar> sums[Width] = {};
  Pack<Scalar> v_part[Width];
  Pack<Scalar> w_part[Width];
#pragma GCC unroll 4
  for (int j = 0; j < Width; ++j) {
    v_part[j] = load(v + col + (j * lanes<Scalar>));
    w_part[j] = load(w + col + (j * lanes<Scalar>));
  }
  for (Size i = 0; i < a.rows; ++i) {
    const Scalar v_i = v[i];
    const Scalar w_i = w[i];
    const Scalar u_i = u[i];
#pragma GCC unroll 4
    for (int j = 0; j < Width; ++j) {
      Scalar* entry = a.row(i) + col + (j * lanes<Scalar>);
      const Pack<Scalar> updated = load(entry) - (v_i * w_part[j]) - (w_i * v_part[j]);
      store(entry, updated);
      sums[j] += u_i * updated;
    }
  }
#pragma GCC unroll 4
  for (int j = 0; j < Width; ++j) {
    const Size first = col + (j * lanes<Scalar>);
    store(product + first, first_lanes<Scalar>(sums[j], a.rows - first));
  }
}

/// As a shrinks to `largest_whole` rows, its upper tiles are restored.
template <class Scalar>
void reduce_further(View<Scalar> a, const Pending<Scalar> pending, Scalar* product) {
  if (a.rows <= largest_whole) {
    for_each_panel(packs<Scalar>(a.rows), [&](auto width, Size first_pack) {
      update_and_multiply_panel<width>(a, first_pack * lanes<Scalar>, pending, product);
    });
    return;
  }
  constexpr int height = std::min<Size>(4, lanes<Scalar>);
  store(product + ((packs<Scalar>(a.rows) - 1) * lanes<Scalar>), Pack<Scalar>{});
  Size row = 0;
  for (; row + height <= a.rows; row += height) {
    update_and_multiply<height>(a, row, pending, product);
  }
  for (; row < a.rows; ++row) {
    update_and_multiply<1>(a, row, pending, product);
  }
  for (Size first = lanes<Scalar>; a.rows == largest_whole + 1 && first < largest_whole;
       first += lanes<Scalar>) {
    transpose(a.row_range(first, lanes<Scalar>).col_range(0, first),
              a.row_range(0, first).col_range(first, lanes<Scalar>));
  }
}

template <class Scalar>
Scalar dot(const Scalar* x, const Scalar* y, Size count) {
  Pack<Scalar> sum{};
  for (Size col = 0; col < count; col += lanes<Scalar>) {
    sum += load(x + col) * load(y + col);
  }
  return sum_lanes<Scalar>(sum);
}

/// Reflections I - u u^T that are applied together, the first listed first.
template <class Scalar>
struct Reflections {
  static constexpr int count = pack_bytes == 64 ? 4 : 2;

  /// Those in the rows first, first + step, and so on. Row m has m entries.
  Reflections(View<Scalar> rows, Size first, Size step, const Scalar* zeros) {
    for (int r = 0; r < count; ++r) {
      const Size row = first + (r * step);
      vectors[r] = row >= 2 && row < rows.rows ? rows.row(row) : zeros;
      for (int earlier = 0; earlier < r; ++earlier) {
        products[r][earlier] =
            dot(vectors[r], vectors[earlier], std::min({rows.rows, row, first + (earlier * step)}));
      }
    }
  }

  const Scalar* vectors[count];
  Scalar products[count][count]; ///< u_j . u_i for i < j
};

/// Applies them to a panel of columns, in two passes for all.
template <int Width, class Scalar>
void reflect(View<Scalar> q, const Reflections<Scalar> group) {
  constexpr int count = Reflections<Scalar>::count;
  Pack<Scalar> sums[count][Width] = {};
  for (Size i = 0; i < q.rows; ++i) {
    for (int r = 0; r < count; ++r) {
      for (int j = 0; j < Width; ++j) {
        sums[r][j] += group.vectors[r][i] * load(q.row(i) + (j * lanes<Scalar>));
      }
    }
  }
#pragma GCC unroll 4
  for (int r = 1; r < count; ++r) {
#pragma GCC unroll 4
    for (int earlier = 0; earlier < r; ++earlier) {
      for (int j = 0; j < Width; ++j) {
        sums[r][j] -= group.products[r][earlier] * sums[earlier][j];
      }
    }
  }
  for (Size i = q.rows - 1; i >= 0; --i) {
    Pack<Scalar> entries[Width];
    for (int j = 0; j < Width; ++j) {
      entries[j] = load(q.row(i) + (j * lanes<Scalar>));
    }
    for (int r = 0; r < count; ++r) {
      for (int j = 0; j < Width; ++j) {
        entries[j] -= group.vectors[r][i] * sums[r][j];
      }
    }
    for (int j = 0; j < Width; ++j) {
      store(q.row(i) + (j * lanes<Scalar>), entries[j]);
    }
  }
}

template <class Scalar>
void reflect_whole(View<Scalar> q, const Reflections<Scalar>& group) {
  for_each_panel(packs<Scalar>(q.cols), [&](auto width, Size first_pack) {
    reflect<width>(q.col_range(first_pack * lanes<Scalar>, 0), group);
  });
}

/// Deals the panels of an n-column matrix out to threads.
template <class Scalar, class Kernel>
void for_each_panel_in_parallel(Size n, int threads, Kernel kernel) {
  split_over_threads(useful_threads(threads, n * n * n / 4), [&](int part, int parts) {
    int turn = 0;
    for_each_panel(packs<Scalar>(n), [&](auto width, Size first_pack) {
      if (turn == part) {
        kernel(width, first_pack * lanes<Scalar>);
      }
      turn = turn + 1 == parts ? 0 : turn + 1;
    });
  });
}

} // namespace

template <class Scalar>
void SymmetricEigensolver<Scalar>::solve(View<Scalar> x, std::span<Scalar> values, int threads) {
  threads_ = threads;
  const Scalar scale = take(x);
  tridiagonalize();
  accumulate_reflections();
  diagonalize(x);
  put_in_order(scale, values, x);
}

template <class Scalar>
void SymmetricEigensolver<Scalar>::project(View<Scalar> x, std::span<Scalar> values,
                                           View<Scalar> columns) {
  const Scalar scale = take(x);
  tridiagonalize();
  const View<Scalar> basis = vectors_.corner(size_, columns.cols);
  for (Size i = 0; i < size_; ++i) {
    std::copy_n(columns.row(i), columns.cols, basis.row(i));
  }
  for (Size first = size_ - 1; first >= 2; first -= Reflections<Scalar>::count) {
    reflect_whole<Scalar>(basis.row_range(0, first),
                          {matrix_.corner(size_, size_), first, -1, scratch_.row(0)});
  }
  qr_.solve({std::span(diagonal_).first(size_), off_diagonal_.data()}, basis);
  put_in_order(scale, values, columns);
}

template <class Scalar>
Scalar SymmetricEigensolver<Scalar>::take(View<Scalar> x) {
  reserve(x.rows);
  Pack<Scalar> magnitudes{};
  for (Size i = 0; i < size_; ++i) {
    for (Size col = 0; col < size_; col += lanes<Scalar>) {
      const auto entries = first_lanes<Scalar>(load(x.row(i) + col), size_ - col);
      const auto absolute = entries < 0 ? -entries : entries;
      magnitudes = absolute > magnitudes ? absolute : magnitudes;
    }
  }
  const Scalar scale =
      std::max(std::numeric_limits<Scalar>::min(),
               fold_lanes<Scalar>(magnitudes, [](Scalar a, Scalar b) { return std::max(a, b); }));
  const Scalar inverse_scale = 1 / scale;
  for (Size i = 0; i < size_; ++i) {
    for (Size col = 0; col < size_; col += lanes<Scalar>) {
      store(matrix_.row(i) + col,
            inverse_scale * first_lanes<Scalar>(load(x.row(i) + col), size_ - col));
    }
  }
  return scale;
}

template <class Scalar>
void SymmetricEigensolver<Scalar>::put_in_order(Scalar scale, std::span<Scalar> values,
                                                View<Scalar> x) {
  std::iota(order_.begin(), order_.begin() + size_, 0);
  std::sort(order_.begin(), order_.begin() + size_,
            [&](Size i, Size j) { return diagonal_[i] > diagonal_[j]; });
  for (Size i = 0; i < size_; ++i) {
    values[i] = scale * diagonal_[order_[i]];
    for (Size col = 0; col < x.cols; col += lanes<Scalar>) {
      store_first(x.row(i) + col, load(vectors_.row(order_[i]) + col), x.cols - col);
    }
  }
}

template <class Scalar>
void SymmetricEigensolver<Scalar>::reserve(Size size) {
  size_ = size;
  if (size > matrix_.rows) {
    matrix_ = allocate_on_host<Scalar>(size, size);
    vectors_ = allocate_on_host<Scalar>(size, size);
    scratch_ = allocate_on_host<Scalar>(3, size);
    diagonal_.resize(size);
    off_diagonal_.resize(size);
    order_.resize(size);
  }
}

// Row m is reduced by I - u u^T with |u|^2 = 2. That changes the rows above it by
// -(u w^T + w u^T), w = A u - (u^T A u / 2) u, which is put off until the next pass over them.
template <class Scalar>
void SymmetricEigensolver<Scalar>::tridiagonalize() {
  const Scalar* v = scratch_.row(0); // the reflection still to be applied: at first, zeros
  const Scalar* w = scratch_.row(0);
  for (Size m = size_ - 1; m >= 0; --m) {
    Scalar* u = matrix_.row(m);
    const Scalar v_m = v[m];
    const Scalar w_m = w[m];
    diagonal_[m] = u[m] - (2 * v_m * w_m);
    if (m == 0) {
      break;
    }
    const Scalar last = u[m - 1] - (v_m * w[m - 1]) - (w_m * v[m - 1]);
    Pack<Scalar> squares{};
    for (Size col = 0; col < m; col += lanes<Scalar>) {
      const auto updated = first_lanes<Scalar>(
          load(u + col) - (v_m * load(w + col)) - (w_m * load(v + col)), m - 1 - col);
      store(u + col, updated);
      squares += updated * updated;
    }
    const auto others = sum_lanes<Scalar>(squares);

    Scalar normalisation = 0;
    Scalar reduced = last;
    if (others > epsilon<Scalar> * epsilon<Scalar> * epsilon<Scalar>) {
      const Scalar squared_length = others + (last * last);
      reduced = -std::copysign(std::sqrt(squared_length), last);
      const Scalar half_square = squared_length - (last * reduced);
      normalisation = std::sqrt(half_square) * (1 / half_square);
    }
    off_diagonal_[m - 1] = reduced;
    for (Size col = 0; col < std::min(size_, m + Reflections<Scalar>::count);
         col += lanes<Scalar>) {
      const auto tail = first_lanes<Scalar>(Pack<Scalar>{} + (last - reduced), m - col);
      store(u + col, normalisation * first_lanes<Scalar>(load(u + col), m - 1 - col, tail));
    }

    Scalar* next_w = scratch_.row(1 + (m % 2));
    reduce_further(matrix_.corner(m, m), {v, w, u}, next_w);
    const Scalar half_form = dot(u, next_w, m) / 2;
    for (Size col = 0; col < m; col += lanes<Scalar>) {
      store(next_w + col, load(next_w + col) - (half_form * load(u + col)));
    }
    v = u;
    w = next_w;
  }
}

template <class Scalar>
void SymmetricEigensolver<Scalar>::accumulate_reflections() {
  for (Size i = 0; i < size_; ++i) {
    for (Size col = 0; col < size_; col += lanes<Scalar>) {
      const auto ones = first_lanes<Scalar>(Pack<Scalar>{} + 1, i + 1 - col);
      store(vectors_.row(i) + col, first_lanes<Scalar>(Pack<Scalar>{}, i - col, ones));
    }
  }
  for_each_panel_in_parallel<Scalar>(size_, threads_, [&](auto width, Size col) {
    for (Size first = std::max<Size>(2, col + 1); first < size_;
         first += Reflections<Scalar>::count) {
      const Reflections<Scalar> group(matrix_.corner(size_, size_), first, 1, scratch_.row(0));
      const Size rows = std::min(size_, first + Reflections<Scalar>::count) - 1;
      reflect<width>(vectors_.row_range(0, rows).col_range(col, 0), group);
    }
  });
  transpose(vectors_.corner(size_, size_), matrix_.corner(size_, size_));
  std::swap(matrix_, vectors_);
}

template <class Scalar>
void SymmetricEigensolver<Scalar>::diagonalize(View<Scalar> work) {
  const Tridiagonal<Scalar> tridiagonal{std::span(diagonal_).first(size_), off_diagonal_.data()};
  if (size_ <= largest_for_qr) {
    qr_.solve(tridiagonal, vectors_.corner(size_, size_));
    return;
  }
  if (tridiagonal_vectors_.rows < size_) {
    tridiagonal_vectors_ = allocate_on_host<Scalar>(size_, size_);
  }
  const View<Scalar> inner = tridiagonal_vectors_.corner(size_, size_);
  std::fill_n(inner.data, size_ * inner.stride, Scalar{0});
  divide_and_conquer<Scalar>(tridiagonal, inner, work, matrix_, threads_);
  multiply(inner, vectors_.corner(size_, size_), matrix_.corner(size_, size_), {}, threads_);
  std::swap(matrix_, vectors_);
}

template class SymmetricEigensolver<float>;
template class SymmetricEigensolver<double>;
template class SymmetricEigensolver<long double>;

} // namespace bbpflow::detail
