#pragma once

#include "core/singular_system.hpp"

#include <algorithm>

namespace bbpflow::detail {

/// While the student is too large, a filter with a < 1 drives its smaller singular values towards
/// zero at a rate of order eps^(a-1). The true values fall far below rounding, but the solver
/// leaves a residue near its tolerance. That residue must not count as part of the student's span;
/// and if it grows back, it does so at a time that the tolerance chose.
///
/// The methods take Y, and for each row the size against which the solver measures its errors.
class RankWatch {
public:
  explicit RankWatch(double tolerance) : collapsed_(std::min(10 * tolerance, 1e-6)) {}

  /// Call every few steps. False if a collapsed direction has grown back.
  [[nodiscard]] bool inspect(const Matrix& factor, const Vector& sizes) {
    const Vector values = thin_svd(sizes.cwiseInverse().asDiagonal() * factor).values;
    const Index resolved = (values.array() > collapsed_).count();
    const Index sound = (values.array() > sound_ratio * collapsed_).count();
    most_resolved_ = std::max(most_resolved_, resolved);
    if (resolved < most_resolved_) {
      least_resolved_ = std::min(least_resolved_, resolved);
    }
    on_guard_ = sound < most_resolved_;
    return sound <= least_resolved_;
  }

  /// Y without its collapsed directions. Those that were small from the start are no residue.
  [[nodiscard]] Matrix cleaned(const Matrix& factor, const Vector& sizes) const {
    if (!on_guard_) {
      return factor;
    }
    const ThinSvd svd = thin_svd(sizes.cwiseInverse().asDiagonal() * factor);
    const Matrix kept = svd.right.leftCols((svd.values.array() > collapsed_).count());
    return kept.cols() < most_resolved_ ? Matrix(factor * kept * kept.transpose()) : factor;
  }

private:
  static constexpr double sound_ratio = 1e3;

  double collapsed_;
  Index most_resolved_ = 0;
  Index least_resolved_ = Eigen::NumTraits<Index>::highest();
  bool on_guard_ = false;
};

} // namespace bbpflow::detail
