#pragma once

#include "bbpflow/model/teacher.hpp"

namespace bbpflow {

/// The student's d x P weights W, up to rotations that fix the teacher. It stores the factor
/// Y = [M^T; L]: W in an orthonormal basis whose first k vectors are the teacher directions.
/// Y has k + min(P, d - k) rows however large d is, and every formula for W holds for it.
class FrameState {
public:
  /// From W in such a basis. Rows of zeros at the end may be left out.
  FrameState(Teacher teacher, Index dim, const MatrixRef& factor);

  /// From W, with the teacher along the first k coordinates.
  [[nodiscard]] static FrameState from_weights(Teacher teacher, const MatrixRef& weights);
  /// From W and the d x k teacher directions, which must be orthonormal to 1e-4.
  [[nodiscard]] static FrameState from_weights(Teacher teacher, const MatrixRef& weights,
                                               const MatrixRef& directions);
  /// From Q = W^T W and M = W^T Theta. Their difference loses half the digits of a small bulk.
  [[nodiscard]] static FrameState from_moments(Teacher teacher, Index dim, const MatrixRef& gram,
                                               const MatrixRef& alignment);

  [[nodiscard]] const Teacher& teacher() const { return teacher_; }
  [[nodiscard]] Index dim() const { return dim_; }               ///< d
  [[nodiscard]] Index width() const { return factor_.cols(); }   ///< P
  [[nodiscard]] Index modes() const { return teacher_.modes(); } ///< k
  [[nodiscard]] const Matrix& factor() const { return factor_; } ///< Y
  /// L, the part of W orthogonal to the teacher.
  [[nodiscard]] MatrixRef bulk_factor() const {
    return factor_.bottomRows(factor_.rows() - modes());
  }

  /// Q = W^T W, P x P.
  [[nodiscard]] Matrix gram() const;
  /// M = W^T Theta, P x k.
  [[nodiscard]] Matrix alignment() const;
  /// C = M^T Q^+ M, k x k: the projector on the student's span, seen from the teacher's.
  [[nodiscard]] Matrix capture() const;
  /// r_i = C_ii, in [0, 1].
  [[nodiscard]] Vector overlaps() const;

  /// R = tr E^2 + (tr E)^2 / 2, with E = W W^T / P - Theta Lambda Theta^T (2.1).
  [[nodiscard]] double risk() const;
  /// tr E.
  [[nodiscard]] double error_trace() const;
  /// G = (2/P)(2E + tr E) W, in the basis of factor() (2.3).
  [[nodiscard]] Matrix gradient() const;
  /// E |G_B - G|^2 for the gradient of one sample (2.4), to leading order in d.
  [[nodiscard]] double gradient_noise() const;

private:
  Teacher teacher_;
  Index dim_;
  Matrix factor_;
};

} // namespace bbpflow
