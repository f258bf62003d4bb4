#include "core/aligned_vector.hpp"
#include "core/backend.hpp"
#include "core/cpu/kernels.hpp"
#include "core/cpu/simd.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace bbpflow::detail {
namespace {

/// The eigenproblem of diag(d) + rho z z^T, with rho >= 0 and |z| = 1.
template <class Scalar>
class RankOneUpdate {
public:
  RankOneUpdate(std::span<Scalar> d, AlignedVector<Scalar> z, Scalar rho)
      : values_(d), size_(std::ssize(d)), z_(std::move(z)), rho_(rho),
        poles_(size_ + lanes<Scalar>, out_of_the_way) {
    z_.resize(poles_.size());
    deflate();
  }

  /// Writes the eigenvalues over d, and the eigenvectors in the rows of `vectors`.
  void solve(View<Scalar> vectors, int threads) {
    constexpr Index operations_per_entry = 100;
    split_over_threads(useful_threads(threads, operations_per_entry * size_ * size_),
                       [&](int part, int parts) {
                         for (Index j = part; j < std::ssize(active_); j += parts) {
                           values_[active_[j]] = find_root(j, vectors.row(active_[j]));
                         }
                       });
    refit_z(vectors);
    for (Index j = 0; j < size_; ++j) {
      form_vector(j, vectors.row(j));
    }
  }

private:
  static constexpr Scalar epsilon = std::numeric_limits<Scalar>::epsilon();
  /// Where deflated poles are put, so that sums can run over all of them.
  static constexpr Scalar out_of_the_way = 1e12;

  struct Rotation {
    Index deflated;
    Index kept;
    Scalar cosine;
    Scalar sine;
  };
  /// The sums of z_i^2 / (d_i - x) over the poles below x and above it, and their derivatives.
  struct Sums {
    Scalar below;
    Scalar above;
    Scalar below_slope;
    Scalar above_slope;
  };

  /// Sets aside the poles that are eigenvalues already: those with no weight, and of two that
  /// nearly coincide, the one whose weight a rotation can remove.
  void deflate() {
    std::vector<Index> order(size_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index i) { return values_[i]; });
    const Scalar tolerance =
        4 * epsilon * std::max({Scalar{1}, -values_[order.front()], values_[order.back()]});
    for (const Index i : order) {
      if (rho_ * std::abs(z_[i]) <= tolerance) {
        z_[i] = 0;
        continue;
      }
      if (!active_.empty()) {
        const Index before = active_.back();
        const Scalar length = std::sqrt((z_[before] * z_[before]) + (z_[i] * z_[i]));
        const Scalar c = z_[i] / length;
        const Scalar s = -z_[before] / length;
        const Scalar gap = values_[i] - values_[before];
        if (std::abs(gap * c * s) <= tolerance) {
          values_[before] += s * s * gap;
          values_[i] -= s * s * gap;
          z_[before] = 0;
          z_[i] = length;
          rotations_.push_back({before, i, c, s});
          active_.pop_back();
        }
      }
      active_.push_back(i);
    }
    for (const Index i : active_) {
      poles_[i] = values_[i];
    }
  }

  /// At x = origin + offset. Leaves each d_i - x in `distances`, with full relative accuracy.
  Sums evaluate(Scalar origin, Scalar offset, Scalar* distances) const {
    Pack<Scalar> below{};
    Pack<Scalar> above{};
    Pack<Scalar> below_slope{};
    Pack<Scalar> above_slope{};
    for (Index i = 0; i < size_; i += lanes<Scalar>) {
      const Pack<Scalar> distance = (load(&poles_[i]) - origin) - offset;
      store_first(distances + i, distance, size_ - i);
      const Pack<Scalar> z = load(&z_[i]);
      const Pack<Scalar> ratio = z / distance;
      const Pack<Scalar> lower = distance < 0 ? ratio : Pack<Scalar>{};
      const Pack<Scalar> upper = ratio - lower;
      below += lower * z;
      above += upper * z;
      below_slope += lower * lower;
      above_slope += upper * upper;
    }
    return {sum_lanes<Scalar>(below), sum_lanes<Scalar>(above), sum_lanes<Scalar>(below_slope),
            sum_lanes<Scalar>(above_slope)};
  }

  /// The root of 1/rho + sum z_i^2 / (d_i - x) above pole j, measured from the nearer pole. Each
  /// step solves a model with the two neighbouring poles (Li's middle way), inside a bracket.
  Scalar find_root(Index j, Scalar* distances) const {
    const bool is_last = j + 1 == std::ssize(active_);
    Scalar origin = poles_[active_[j]];
    const Scalar gap = is_last ? 2 * rho_ : poles_[active_[j + 1]] - origin;
    Scalar left = 0;
    Scalar right = gap;
    Scalar low = left;
    Scalar high = right;
    Scalar offset = gap / 2;
    for (int iteration = 0;; ++iteration) {
      const Sums sums = evaluate(origin, offset, distances);
      const Scalar value = (1 / rho_) + sums.below + sums.above;
      const Scalar rounding = (4 * ((1 / rho_) + sums.above - sums.below)) +
                              (std::abs(offset) * (sums.below_slope + sums.above_slope));
      if (std::abs(value) <= epsilon * rounding || iteration == 200) {
        return origin + offset;
      }
      (value < 0 ? low : high) = offset;
      if (iteration == 0 && value < 0 && !is_last) {
        origin = poles_[active_[j + 1]];
        left = -gap;
        offset = low = -gap / 2;
        right = high = 0;
      }

      const Scalar left_term = (left - offset) * sums.below_slope;
      const Scalar right_term = (right - offset) * sums.above_slope;
      const Scalar left_weight = (left - offset) * left_term;
      const Scalar right_weight = (right - offset) * right_term;
      const Scalar constant = value - left_term - right_term;
      const Scalar a = (constant * (left + right)) + left_weight + right_weight;
      const Scalar b = (left_weight * right) + (right_weight * left);
      const Scalar radical = std::sqrt(std::abs((a * a) - (4 * b * constant)));
      const Scalar next = a > 0 ? 2 * b / (a + radical) : (a - radical) / (2 * constant);
      offset = next > low && next < high && iteration % 8 != 7 ? next : (low + high) / 2;
    }
  }

  /// The z whose exact eigenvalues are the computed ones, which makes the vectors orthogonal
  /// (Gu and Eisenstat).
  void refit_z(View<Scalar> distances) {
    AlignedVector<Scalar> products(size_, 1);
    for (const Index j : active_) {
      const Scalar* row = distances.row(j);
      const Scalar pole = poles_[j];
#pragma omp simd
      for (Index i = 0; i < size_; ++i) {
        products[i] *= row[i] / ((poles_[i] - pole) + (poles_[i] == pole ? 1 : 0));
      }
    }
    for (const Index i : active_) {
      z_[i] = std::copysign(std::sqrt(std::abs(products[i]) / rho_), z_[i]);
    }
  }

  /// Turns the distances of root j into its eigenvector, in the basis before deflation.
  void form_vector(Index j, Scalar* row) const {
    if (poles_[j] == out_of_the_way) {
      std::fill_n(row, size_, Scalar{0});
      row[j] = 1;
    } else {
      Scalar squares = 0;
#pragma omp simd reduction(+ : squares)
      for (Index i = 0; i < size_; ++i) {
        row[i] = z_[i] / row[i];
        squares += row[i] * row[i];
      }
      const Scalar normalisation = 1 / std::sqrt(squares);
      std::for_each(row, row + size_, [&](Scalar& entry) { entry *= normalisation; });
    }
    std::for_each(rotations_.rbegin(), rotations_.rend(), [&](const Rotation& turn) {
      const Scalar deflated = row[turn.deflated];
      row[turn.deflated] = (turn.cosine * deflated) - (turn.sine * row[turn.kept]);
      row[turn.kept] = (turn.sine * deflated) + (turn.cosine * row[turn.kept]);
    });
  }

  std::span<Scalar> values_;
  Index size_;
  AlignedVector<Scalar> z_;
  Scalar rho_;
  AlignedVector<Scalar> poles_;
  std::vector<Index> active_; ///< the poles left after deflation, ascending
  std::vector<Rotation> rotations_;
};

} // namespace

template <class Scalar>
void divide_and_conquer(Tridiagonal<Scalar> matrix, View<Scalar> vectors, View<Scalar> work,
                        View<Scalar> other_work, int threads) {
  constexpr Index grain = 16; // blocks start on whole packs
  const Index size = vectors.rows;
  if (size <= 3 * grain) {
    for (Index i = 0; i < size; ++i) {
      vectors.row(i)[i] = 1;
    }
    TridiagonalQr<Scalar>().solve(matrix, vectors);
    return;
  }

  // Taking out a rank-one term splits the matrix in two.
  const Index half = (size + grain) / (2 * grain) * grain;
  const Index rest = size - half;
  const Scalar coupling = matrix.off_diagonal[half - 1];
  matrix.diagonal[half - 1] -= std::abs(coupling);
  matrix.diagonal[half] -= std::abs(coupling);
  const View<Scalar> upper = vectors.corner(half, half);
  const View<Scalar> lower = vectors.row_range(half, rest).col_range(half, rest);
  divide_and_conquer(matrix.part(0, half), upper, work, other_work, threads);
  divide_and_conquer(matrix.part(half, rest), lower, work, other_work, threads);

  const Scalar weight = std::sqrt(Scalar{0.5});
  AlignedVector<Scalar> z(size);
  for (Index i = 0; i < size; ++i) {
    z[i] = i < half ? weight * vectors.row(i)[half - 1]
                    : std::copysign(weight, coupling) * vectors.row(i)[half];
  }
  const View<Scalar> mixing = work.corner(size, size);
  RankOneUpdate<Scalar>(matrix.diagonal, std::move(z), 2 * std::abs(coupling))
      .solve(mixing, threads);

  const View<Scalar> mixed = other_work.corner(size, size);
  multiply(mixing.col_range(0, half), upper, mixed.col_range(0, half), {}, threads);
  multiply(mixing.col_range(half, rest), lower, mixed.col_range(half, rest), {}, threads);
  for (Index i = 0; i < size; ++i) {
    std::copy_n(mixed.row(i), size, vectors.row(i));
  }
}

template void divide_and_conquer(Tridiagonal<float>, View<float>, View<float>, View<float>, int);
template void divide_and_conquer(Tridiagonal<double>, View<double>, View<double>, View<double>,
                                 int);
template void divide_and_conquer(Tridiagonal<long double>, View<long double>, View<long double>,
                                 View<long double>, int);

} // namespace bbpflow::detail
