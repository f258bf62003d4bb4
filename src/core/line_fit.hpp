// Weighted least-squares lines, and a split into blocks where one line will not do.
#pragma once

#include "bbpflow/core/matrix.hpp"

#include <vector>

namespace bbpflow::detail {

inline constexpr Index fewest_points_on_a_line = 3;

/// Of the points from `first` up to but without `end`.
struct LineBlock {
  Index first = 0;
  Index end = 0;
  Eigen::Array2d slopes;
  double curvature = 0; ///< the first curve's second derivative
  double misfit = 0;    ///< the root mean square error of the worse line
};

struct PiecewiseLines {
  LineBlock whole;
  /// The whole if its misfit is within the tolerance. Otherwise parts whose misfit is, or that are
  /// too short to split.
  std::vector<LineBlock> blocks;
};

/// Two curves, the columns of y, against an increasing x.
[[nodiscard]] PiecewiseLines fit_lines(const Eigen::ArrayXd& x, const Eigen::ArrayX2d& y,
                                       const Eigen::ArrayXd& weights, double tolerance);

} // namespace bbpflow::detail
