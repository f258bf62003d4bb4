#include "bbpflow/model/frame_state.hpp"

#include "core/singular_system.hpp"
#include "model/population_gradient.hpp"
#include "model/row_space.hpp"
#include "model/shape.hpp"

#include <algorithm>
#include <numeric>

namespace bbpflow {

using detail::require;
using detail::require_finite;

FrameState::FrameState(Teacher teacher, Index dim, const MatrixRef& factor)
    : teacher_(std::move(teacher)), dim_(dim) {
  detail::require_shape(dim, factor.cols(), modes());
  require(factor.rows() >= modes() && factor.rows() <= dim, "factor",
          "has {} rows, but needs from {} (the modes) to {} (the dimension)", factor.rows(),
          modes(), dim);
  detail::require_weights(factor);
  factor_ = detail::fit_rows(factor, modes(), detail::frame_rows(dim, factor.cols(), modes()));
}

FrameState FrameState::from_weights(Teacher teacher, const MatrixRef& weights) {
  return {std::move(teacher), weights.rows(), weights};
}

FrameState FrameState::from_weights(Teacher teacher, const MatrixRef& weights,
                                    const MatrixRef& directions) {
  const Index dim = weights.rows();
  const Index modes = teacher.modes();
  require(directions.rows() == dim && directions.cols() == modes, "teacher",
          "is {} x {}, but {} x {} weights and {} strengths need {} x {}; both matrices have one "
          "row for each input coordinate",
          directions.rows(), directions.cols(), dim, weights.cols(), modes, dim, modes);
  detail::require_shape(dim, weights.cols(), modes);
  require_finite("weights", weights);
  require_finite("teacher", directions);
  const Matrix products = directions.transpose() * directions;
  Index i = 0;
  Index j = 0;
  const double defect = (products - Matrix::Identity(modes, modes)).cwiseAbs().maxCoeff(&i, &j);
  require(defect <= 1e-4, "teacher",
          "its columns must be orthonormal, but the product of columns {} and {} is {}", j + 1,
          i + 1, products(i, j));

  // The triangular factor of [Theta, W] is [I, M^T; 0, L]. It also mends a rounded teacher.
  Matrix joined(dim, modes + weights.cols());
  joined << directions, weights;
  const Matrix triangle = detail::triangular_factor(joined);
  return {std::move(teacher), dim, triangle.rightCols(weights.cols())};
}

FrameState FrameState::from_moments(Teacher teacher, Index dim, const MatrixRef& gram,
                                    const MatrixRef& alignment) {
  const Index width = gram.rows();
  const Index modes = teacher.modes();
  detail::require_shape(dim, width, modes);
  require(gram.cols() == width, "Q", "must be square, but is {} x {}", width, gram.cols());
  require(alignment.rows() == width && alignment.cols() == modes, "M",
          "must be {} x {} (width by modes), but is {} x {}", width, modes, alignment.rows(),
          alignment.cols());
  require_finite("Q", gram);
  require_finite("M", alignment);
  const double rounding = 1e-14 * std::abs(gram.trace());
  const double slack = 1e-6 * std::abs(gram.trace()); // admits moments taken in float
  require((gram - gram.transpose()).cwiseAbs().maxCoeff() <= slack, "Q", "must be symmetric");

  // Working inside the range of Q keeps rounding from raising the rank.
  const Matrix symmetric = (gram + gram.transpose()) / 2;
  const auto full = detail::symmetric_eigenpairs(symmetric);
  const Matrix range = full.vectors.leftCols((full.values.array() > rounding).count());
  const Matrix difference = symmetric - alignment * alignment.transpose();
  const auto bulk = detail::symmetric_eigenpairs(range.transpose() * difference * range);
  const Index rows = std::min(dim - modes, (bulk.values.array() > rounding).count());

  Matrix factor(modes + rows, range.cols());
  factor.topRows(modes) = alignment.transpose() * range;
  factor.bottomRows(rows) =
      bulk.values.head(rows).cwiseSqrt().asDiagonal() * bulk.vectors.leftCols(rows).transpose();
  FrameState state(std::move(teacher), dim, factor * range.transpose());
  const Matrix rebuilt = state.bulk_factor().transpose() * state.bulk_factor();
  require((rebuilt - difference).cwiseAbs().maxCoeff() <= slack, "Q",
          "no weights have these moments: Q - M M^T must be positive semidefinite, with rank at "
          "most d - k = {}",
          dim - modes);
  return state;
}

Matrix FrameState::gram() const {
  detail::require_memory(detail::matrix_bytes(width(), width()), "Q is too large to form");
  return factor_.transpose() * factor_;
}

Matrix FrameState::alignment() const {
  return factor_.topRows(modes()).transpose();
}

Matrix FrameState::capture() const {
  detail::require_memory(detail::matrix_bytes(modes(), modes()), "C is too large to form");
  const Matrix span = detail::top_of_thin_svd(factor_, modes()).left;
  return span * span.transpose();
}

Vector FrameState::overlaps() const {
  return detail::top_of_thin_svd(factor_, modes()).left.rowwise().squaredNorm().cwiseMin(1.0);
}

// Near the teacher E is a small difference, so its block on the P strongest modes is formed entry
// by entry. The rest cancels nothing that matters and goes through P x P products: O(k P^2).
double FrameState::risk() const {
  Vector strengths = Vector::Zero(factor_.rows());
  strengths.head(modes()) = teacher_.strengths();
  std::vector<Index> order(factor_.rows());
  std::iota(order.begin(), order.end(), 0);
  const auto split = order.begin() + std::min(modes(), width());
  std::nth_element(order.begin(), split, order.end(),
                   [&](Index i, Index j) { return strengths[i] > strengths[j]; });
  const std::span<const Index> strong(order.begin(), split);
  const std::span<const Index> weak(split, order.end());

  const auto count = static_cast<double>(width());
  const Matrix head = factor_(strong, Eigen::all);
  const Matrix tail = factor_(weak, Eigen::all);
  Matrix head_error = head * head.transpose() / count;
  head_error.diagonal() -= strengths(strong);
  const Matrix cross = head * tail.transpose() / count;
  const Matrix tail_gram = tail.rows() < tail.cols() ? Matrix(tail * tail.transpose() / count)
                                                     : Matrix(tail.transpose() * tail / count);
  const Vector learned = tail.rowwise().squaredNorm() / count;
  const Vector wanted = strengths(weak);
  const double trace = head_error.trace() + (learned - wanted).sum();
  return head_error.squaredNorm() + (2 * cross.squaredNorm()) + tail_gram.squaredNorm() +
         wanted.dot(wanted - 2 * learned) + (trace * trace / 2);
}

double FrameState::error_trace() const {
  return (factor_.squaredNorm() / static_cast<double>(width())) - teacher_.strengths().sum();
}

Matrix FrameState::gradient() const {
  const detail::RowSpace space(*this);
  const Matrix& reduced = space.factor();
  const auto backend = detail::make_cpu_backend<double>();
  const auto factor = backend->allocate(reduced.rows(), reduced.cols());
  const auto gradient = backend->allocate(reduced.rows(), reduced.cols());
  backend->upload(reduced, factor);
  detail::PopulationGradient<double>(*backend, teacher_, width(), factor.rows, factor.cols)
      .compute(factor, gradient);
  return space.expand(backend->download(gradient));
}

// (4d/P^2) tr W^T (2R + 4 tau E + 8 E^2) W, where E W = (P/4) G - (tau/2) W.
double FrameState::gradient_noise() const {
  const auto count = static_cast<double>(width());
  const double trace = error_trace();
  const Matrix pulled = count / 4 * gradient() - trace / 2 * factor_;
  return 4 * static_cast<double>(dim_) / (count * count) *
         ((2 * risk() * factor_.squaredNorm()) + (4 * trace * pulled.cwiseProduct(factor_).sum()) +
          (8 * pulled.squaredNorm()));
}

} // namespace bbpflow
