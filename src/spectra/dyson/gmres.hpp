#pragma once

#include "bbpflow/core/matrix.hpp"

#include <Eigen/Jacobi>

#include <vector>

namespace bbpflow::detail {

/// Solves apply(x) = b to a relative `tolerance`, or as well as 80 steps can. It also solves a
/// singular system that has a solution, as at an edge where every direction turns critical.
template <class Scalar, class Apply>
Eigen::VectorX<Scalar> gmres(const Apply& apply, const Eigen::VectorX<Scalar>& b,
                             double tolerance) {
  using Column = Eigen::VectorX<Scalar>;
  const Index most = std::min<Index>(b.size(), 80);
  const double length = b.norm();
  if (!(length > 0)) {
    return b;
  }
  Eigen::MatrixX<Scalar> basis(b.size(), most + 1);
  Eigen::MatrixX<Scalar> triangle(most + 1, most);
  Column right = Column::Unit(most + 1, 0) * length;
  std::vector<Eigen::JacobiRotation<Scalar>> rotations;
  basis.col(0) = b / length;
  Index steps = 0;
  while (steps < most && std::abs(right[steps]) > tolerance * length) {
    Column next = apply(basis.col(steps));
    auto column = triangle.col(steps);
    column.setZero();
    for (int pass = 0; pass < 2; ++pass) {
      for (Index i = 0; i <= steps; ++i) {
        const Scalar component = basis.col(i).dot(next);
        next -= component * basis.col(i);
        column[i] += component;
      }
    }
    column[steps + 1] = next.norm();
    basis.col(steps + 1) = next.normalized();
    for (Index i = 0; i < steps; ++i) {
      column.applyOnTheLeft(i, i + 1, rotations[i].adjoint());
    }
    rotations.emplace_back().makeGivens(column[steps], column[steps + 1]);
    column.applyOnTheLeft(steps, steps + 1, rotations.back().adjoint());
    right.applyOnTheLeft(steps, steps + 1, rotations.back().adjoint());
    ++steps;
  }
  return basis.leftCols(steps) * triangle.topLeftCorner(steps, steps)
                                     .template triangularView<Eigen::Upper>()
                                     .solve(right.head(steps));
}

} // namespace bbpflow::detail
