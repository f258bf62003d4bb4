#include "model/row_space.hpp"

#include "core/singular_system.hpp"

namespace bbpflow::detail {

Matrix triangular_factor(const MatrixRef& a) {
  const auto backend = make_cpu_backend<double>();
  const auto matrix = backend->allocate(a.rows(), a.cols());
  backend->upload(a, matrix);
  backend->triangularize(matrix);
  return backend->download(matrix.row_range(0, std::min(a.rows(), a.cols())));
}

Matrix fit_rows(const MatrixRef& factor, Index modes, Index rows) {
  Matrix fitted = Matrix::Zero(rows, factor.cols());
  if (factor.rows() <= rows) {
    fitted.topRows(factor.rows()) = factor;
  } else {
    const Matrix bulk = triangular_factor(factor.bottomRows(factor.rows() - modes));
    fitted.topRows(modes) = factor.topRows(modes);
    fitted.middleRows(modes, bulk.rows()) = bulk;
  }
  return fitted;
}

RowSpace::RowSpace(const FrameState& start)
    : teacher_(start.teacher()), dim_(start.dim()), factor_(start.factor()) {
  if (top_of_thin_svd(factor_, 0).values.size() < start.width()) {
    basis_ = thin_svd(factor_).right;
    factor_ = factor_ * *basis_;
  }
}

Matrix RowSpace::expand(const Matrix& reduced) const {
  return basis_ ? Matrix(reduced * basis_->transpose()) : reduced;
}

FrameState RowSpace::state(const Matrix& reduced) const {
  const Index rows = std::min(reduced.rows(), teacher_.modes() + reduced.cols());
  return {teacher_, dim_, expand(fit_rows(reduced, teacher_.modes(), rows))};
}

} // namespace bbpflow::detail
