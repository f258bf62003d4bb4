#include "spectra/hessian/node_matrices.hpp"

#include "core/singular_system.hpp"

#include <Eigen/Eigenvalues>

namespace bbpflow::detail {
namespace {

std::pair<Vector, Matrix> diagonalized(const Matrix& g) {
  auto [values, vectors] = symmetric_eigenpairs(g);
  return {std::move(values), std::move(vectors)};
}

/// A complex symmetric matrix has eigenvectors that are orthogonal without conjugation, once those
/// of a repeated value are made so.
std::pair<Eigen::VectorXcd, ComplexMatrix> diagonalized(const ComplexMatrix& g) {
  const Eigen::ComplexEigenSolver<ComplexMatrix> solver(g);
  ComplexMatrix vectors = solver.eigenvectors();
  for (Index j = 0; j < g.cols(); ++j) {
    for (Index i = 0; i < j; ++i) {
      vectors.col(j) -= vectors.col(i).cwiseProduct(vectors.col(j)).sum() * vectors.col(i);
    }
    vectors.col(j) /= std::sqrt(vectors.col(j).array().square().sum());
  }
  return {solver.eigenvalues(), std::move(vectors)};
}

/// The product of each row of a with that of b. By columns, so that it vectorises.
template <class Dense>
Eigen::VectorX<typename Dense::Scalar> row_products(const Dense& a, const Dense& b) {
  Eigen::VectorX<typename Dense::Scalar> sum = a.col(0).cwiseProduct(b.col(0));
  for (Index j = 1; j < a.cols(); ++j) {
    sum += a.col(j).cwiseProduct(b.col(j));
  }
  return sum;
}

template <class Derived>
auto reciprocal(const Eigen::ArrayBase<Derived>& x) {
  return x.conjugate() * x.abs2().inverse(); // far faster than a complex division
}

} // namespace

// With D = 1 / (1 - s gamma) and v = D u, T = s D + v v^T / (1 - u^T gamma v).
template <class Scalar>
NodeMatrices<Scalar>::NodeMatrices(const Nodes& nodes, const Dense& g) : nodes_(nodes) {
  std::tie(values_, basis_) = diagonalized(g);
  v_ = nodes.u * basis_;
  diagonal_.resize(nodes.count(), g.cols());
  Eigen::ArrayX<Scalar> denominator = Eigen::ArrayX<Scalar>::Ones(nodes.count());
  for (Index b = 0; b < g.cols(); ++b) {
    auto resolvent = diagonal_.col(b).array();
    resolvent = reciprocal(1.0 - values_[b] * nodes.s.array());
    denominator -= values_[b] * resolvent * v_.col(b).array().square();
    v_.col(b).array() *= resolvent;
    resolvent *= nodes.s.array();
  }
  factor_ = reciprocal(denominator);
}

template <class Scalar>
auto NodeMatrices<Scalar>::mean() const -> Dense {
  Dense sum = v_.transpose() * (factor_.cwiseProduct(nodes_.w).asDiagonal() * v_).eval();
  sum.diagonal() += diagonal_.transpose() * nodes_.w;
  return basis_ * sum * basis_.transpose();
}

template <class Scalar>
auto NodeMatrices<Scalar>::sandwich(const Dense& x) const -> Dense {
  if (diagonal_products_.size() == 0) {
    diagonal_products_ = diagonal_.transpose() * (nodes_.w.asDiagonal() * diagonal_).eval();
  }
  const Dense turned = basis_.transpose() * x * basis_;
  Dense image = v_ * turned;
  const Eigen::VectorX<Scalar> half_form = row_products(image, v_).cwiseProduct(factor_) / 2;
  image = factor_.cwiseProduct(nodes_.w).eval().asDiagonal() *
          (diagonal_.cwiseProduct(image) + half_form.asDiagonal() * v_);
  const Dense half = image.transpose() * v_;
  return basis_ * (diagonal_products_.cwiseProduct(turned) + half + half.transpose()) *
         basis_.transpose();
}

template <class Scalar>
auto NodeMatrices<Scalar>::times(const Dense& rows) const -> Dense {
  const Dense turned = rows * basis_;
  const Eigen::VectorX<Scalar> along = row_products(turned, v_).cwiseProduct(factor_);
  return (diagonal_.cwiseProduct(turned) + along.asDiagonal() * v_) * basis_.transpose();
}

template <class Scalar>
auto NodeMatrices<Scalar>::pairs() const -> Dense {
  Dense pairs = column_pairs<Scalar>(v_ * basis_.transpose());
  pairs.array().colwise() *= factor_.array();
  pairs.noalias() += diagonal_ * column_pairs<Scalar>(basis_.transpose());
  return pairs;
}

// It counts the negative eigenvalues of 1/g - A, beyond those of 1/g.
template <class Scalar>
Sheet NodeMatrices<Scalar>::sheet() const {
  Sheet sheet{.poles = (factor_.real().array() < 0).count()};
  for (const double value : values_.real()) {
    const Index passed = (value * nodes_.s.array() > 1).count();
    sheet.bands_above += value < 0 ? 1 : 0;
    sheet.poles += value < 0 ? -passed : passed;
  }
  return sheet;
}

template class NodeMatrices<double>;
template class NodeMatrices<Complex>;

} // namespace bbpflow::detail
