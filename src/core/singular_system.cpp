#include "core/singular_system.hpp"

#include "core/cpu/kernels.hpp"
#include "core/require.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace bbpflow::detail {

template <class Scalar>
SingularSystem<Scalar>::SingularSystem(Backend<Scalar>& backend, Index rows, Index cols,
                                       double accuracy)
    : backend_(backend),
      band_ratio_(static_cast<Scalar>(std::numeric_limits<Scalar>::epsilon() / accuracy)),
      squares_(cols), right_(backend.allocate(cols, cols)), small_(backend.allocate(cols, cols)),
      other_small_(backend.allocate(cols, cols)), tall_(backend.allocate(rows, cols)) {}

template <class Scalar>
bool SingularSystem<Scalar>::compute(View<Scalar> g, Wide floor) {
  g_ = g;
  rank_ = 0;
  rotated_ = false;
  const Scalar largest = backend_.largest_magnitude(g);
  if (!std::isfinite(largest)) {
    return false;
  }
  if (largest < std::numeric_limits<Scalar>::min()) {
    return true;
  }
  unit_ = std::max<Wide>(largest, floor);
  backend_.combine(static_cast<Scalar>(1 / unit_), g, 0, g);
  const auto ridge = static_cast<Scalar>((floor / unit_) * (floor / unit_));

  Scalar cut = 0;
  for (Index first = 0; first < g.cols;) {
    const Index count = g.cols - first;
    const View<Scalar> columns = g.col_range(first, count);
    const View<Scalar> vectors = first == 0 ? right_ : other_small_.corner(count, count);
    const std::span<Scalar> band = std::span(squares_).subspan(first);
    if (first > 0 && backend_.squared_norm(columns) <= cut) {
      break;
    }
    backend_.multiply(columns, columns, vectors, {.transpose_a = true, .symmetric = true});
    backend_.eigensolve(vectors, band);
    if (first == 0) {
      constexpr Scalar relative_cut = rank_cut_in_ulps * std::numeric_limits<Scalar>::epsilon();
      cut = relative_cut * relative_cut * std::accumulate(band.begin(), band.end(), Scalar{0});
    }

    const Scalar lowest_resolved = band_ratio_ * band.front();
    Index kept = count;
    if (ridge > std::max(lowest_resolved, cut)) {
      std::ranges::replace_if(band, [](Scalar square) { return square < 0; }, Scalar{0});
    } else {
      kept = std::ranges::count_if(
          band, [&](Scalar square) { return square > std::max(lowest_resolved, cut); });
    }
    rank_ += kept;
    const bool finished = kept == count || lowest_resolved <= cut;
    if (first > 0 || !finished) {
      rotate_columns(first, vectors);
    }
    if (finished) {
      break;
    }
    first += kept;
    project_out(first);
  }
  return true;
}

/// Turns the columns from `first` on, and their right vectors, into the basis `vectors`.
template <class Scalar>
void SingularSystem<Scalar>::rotate_columns(Index first, View<Scalar> vectors) {
  const Index count = vectors.rows;
  const View<Scalar> columns = g_.col_range(first, count);
  backend_.transpose(vectors, small_.corner(count, count));
  backend_.multiply(columns, small_.corner(count, count), tall_.col_range(0, count), {});
  backend_.combine(1, tall_.col_range(0, count), 0, columns);
  if (first > 0) {
    backend_.multiply(vectors, right_.row_range(first, count), small_.row_range(0, count), {});
    backend_.combine(1, small_.row_range(0, count), 0, right_.row_range(first, count));
  }
  rotated_ = true;
}

/// Makes the unresolved columns orthogonal to the resolved ones, which rounding mixed into them.
template <class Scalar>
void SingularSystem<Scalar>::project_out(Index resolved) {
  const View<Scalar> basis = g_.col_range(0, resolved);
  const View<Scalar> rest = g_.col_range(resolved, g_.cols - resolved);
  const View<Scalar> components = small_.corner(resolved, rest.cols);
  std::vector<Scalar> inverse_squares(resolved);
  std::transform(squares_.begin(), squares_.begin() + resolved, inverse_squares.begin(),
                 [](Scalar square) { return 1 / square; });
  backend_.multiply(basis, rest, components, {.transpose_a = true});
  backend_.scale_rows(inverse_squares, components, 0, components);
  backend_.multiply(basis, components, rest, {.alpha = -1, .beta = 1});
}

template <class Scalar>
View<Scalar> SingularSystem<Scalar>::left() {
  if (!rotated_) {
    rotate_columns(0, right_);
  }
  return g_.col_range(0, right().rows);
}

template <class Scalar>
void SingularSystem<Scalar>::recombine(std::span<const Scalar> gains, Scalar beta,
                                       View<Scalar> out) {
  const View<Scalar> scaled = other_small_.row_range(0, right().rows);
  backend_.scale_rows(gains, right(), 0, scaled);
  if (rotated_) {
    backend_.multiply(left(), scaled, out, {.beta = beta});
  } else {
    backend_.multiply(right(), scaled, small_, {.transpose_a = true, .symmetric = true});
    backend_.multiply(g_, small_, out, {.beta = beta});
  }
}

template class SingularSystem<float>;
template class SingularSystem<double>;
template class SingularSystem<long double>;

ThinSvd thin_svd(const MatrixRef& a) {
  const bool wide = a.rows() < a.cols();
  const auto backend = make_cpu_backend<double>();
  const auto tall = backend->allocate(std::max(a.rows(), a.cols()), std::min(a.rows(), a.cols()));
  backend->upload(wide ? Matrix(a.transpose()) : Matrix(a), tall);
  SingularSystem<double> system(*backend, tall.rows, tall.cols);
  if (!system.compute(tall)) {
    require_finite("matrix", a);
  }
  const Vector scaled_values =
      Eigen::Map<const Vector>(system.squares().data(), system.right().rows).cwiseSqrt();
  ThinSvd svd{.left = backend->download(system.left()) * scaled_values.cwiseInverse().asDiagonal(),
              .values = system.unit() * scaled_values,
              .right = backend->download(system.right()).transpose()};
  if (wide) {
    svd.left.swap(svd.right);
  }
  return svd;
}

ThinSvd top_of_thin_svd(const MatrixRef& a, Index rows) {
  const double unit = a.size() > 0 ? a.cwiseAbs().maxCoeff<Eigen::PropagateNaN>() : 0;
  if (a.rows() >= a.cols() && a.cols() >= std::max<Index>(16, 2 * rows) && std::isnormal(unit)) {
    const auto backend = make_cpu_backend<double>();
    const auto tall = backend->allocate(a.rows(), a.cols());
    const auto gram = backend->allocate(a.cols(), a.cols());
    const auto top = backend->allocate(a.cols(), rows);
    backend->upload(a, tall);
    backend->combine(1 / unit, tall, 0, tall);
    backend->multiply(tall, tall, gram, {.transpose_a = true, .symmetric = true});
    backend->transpose(tall.row_range(0, rows), top);
    Vector squares(a.cols());
    SymmetricEigensolver<double>().project(
        gram, {squares.data(), static_cast<std::size_t>(squares.size())}, top);
    // As in SingularSystem, this is the case that one pass resolves.
    if (squares.minCoeff() > std::numeric_limits<double>::epsilon() /
                                 SingularSystem<double>::default_accuracy * squares[0]) {
      return {backend->download(top).transpose() * squares.cwiseSqrt().cwiseInverse().asDiagonal(),
              unit * squares.cwiseSqrt()};
    }
  }
  const ThinSvd whole = thin_svd(a);
  return {whole.left.topRows(rows), whole.values};
}

double spectral_norm(const MatrixRef& a) {
  const Vector values = top_of_thin_svd(a, 0).values;
  return values.size() > 0 ? values[0] : 0;
}

Eigenpairs symmetric_eigenpairs(const MatrixRef& a) {
  const auto backend = make_cpu_backend<double>();
  const auto matrix = backend->allocate(a.rows(), a.cols());
  backend->upload(a, matrix);
  Vector values(a.rows());
  backend->eigensolve(matrix, {values.data(), static_cast<std::size_t>(values.size())});
  return {.values = std::move(values), .vectors = backend->download(matrix).transpose()};
}

} // namespace bbpflow::detail
