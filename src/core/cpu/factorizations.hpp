// Eigen's QR and Cholesky factorisations, compiled once.
#pragma once

#include "bbpflow/core/matrix.hpp"
#include "core/buffer.hpp"

namespace bbpflow::detail {

template <class Scalar>
using RowMajor = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// A view in host memory, as an Eigen expression.
template <class Scalar>
Eigen::Map<RowMajor<Scalar>, 0, Eigen::OuterStride<>> as_eigen(View<Scalar> x) {
  return {x.data, x.rows, x.cols, Eigen::OuterStride<>(x.stride)};
}

/// Replaces x by the R of x = QR, with a non-negative diagonal and zeros below it.
template <class Scalar>
void triangularize(View<Scalar> x);

/// Replaces x by the upper triangular R with R^T R = x. False if x is not positive definite.
template <class Scalar>
bool cholesky(View<Scalar> x);

} // namespace bbpflow::detail
