// The gradient on the frame. With B = 2W/P, its effective dilation is
//   K(z) = [T11(E), T12(E) B; B^T T12(E), B^T T22(E) B],
// and since B B^T - (4/P) E has rank k, its roots are those of a k x k matrix F.
#pragma once

#include "bbpflow/model/frame_state.hpp"
#include "bbpflow/spectra/outliers.hpp"
#include "core/singular_system.hpp"
#include "spectra/gradient/bulk.hpp"

namespace bbpflow::detail {

class GradientSignal final : public ReducedEquation {
public:
  /// The bulk's solution at a position.
  using Solution = std::function<DysonPoint(double)>;

  /// `error` decomposes E.
  GradientSignal(const FrameState& state, const Eigenpairs& error, const ResidualLaw& law);

  void follow(Solution solution) { solution_ = std::move(solution); }
  [[nodiscard]] Count count(double position) override;
  /// Its vectors hold the k left overlaps and then the k right ones.
  [[nodiscard]] NullSpace null_space(double position, Index first, Index size) override;

  /// K's largest eigenvalues, one for each singular value, and those overlaps for each.
  [[nodiscard]] Eigenpairs dilation(const DysonPoint& point) const;

private:
  struct Reduction;
  [[nodiscard]] Matrix overlaps(const MatrixRef& left, const MatrixRef& right) const;

  Solution solution_;
  double width_;
  Vector root_strengths_;
  Vector nodes_;
  Eigen::ArrayXd errors_;
  TiltedLaws laws_;
  // In the eigenbasis of E:
  Matrix teacher_;
  Matrix factor_;     ///< B, with full column rank
  Matrix covariance_; ///< W W^T Theta / P
  Matrix alignments_; ///< unit columns along B^T theta_i, or zeros
};

} // namespace bbpflow::detail
