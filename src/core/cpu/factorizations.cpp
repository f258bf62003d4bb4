#include "core/cpu/factorizations.hpp"

#include <Eigen/Cholesky>
#include <Eigen/QR>

namespace bbpflow::detail {

template <class Scalar>
void triangularize(View<Scalar> x) {
  using Dense = Eigen::MatrixX<Scalar>;
  auto matrix = as_eigen(x);
  const Eigen::HouseholderQR<Dense> qr(matrix);
  matrix = qr.matrixQR().template triangularView<Eigen::Upper>();
  for (Index i = 0; i < std::min(x.rows, x.cols); ++i) {
    if (matrix(i, i) < 0) {
      matrix.row(i) = -matrix.row(i);
    }
  }
}

template <class Scalar>
bool cholesky(View<Scalar> x) {
  auto matrix = as_eigen(x);
  const Eigen::LLT<Eigen::MatrixX<Scalar>> factor(matrix.transpose());
  matrix = factor.matrixU();
  return factor.info() == Eigen::Success;
}

template void triangularize(View<float>);
template void triangularize(View<double>);
template bool cholesky(View<float>);
template bool cholesky(View<double>);

} // namespace bbpflow::detail
