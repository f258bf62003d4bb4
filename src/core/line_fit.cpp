#include "core/line_fit.hpp"

#include <algorithm>

namespace bbpflow::detail {
namespace {

using Array = Eigen::ArrayXd;

/// Weighted sums for the lines of two columns against x, kept centred (Welford).
class LineFit {
public:
  void add(double weight, double x, const Eigen::Array2d& y) {
    total_ += weight;
    const double dx = x - mean_x_;
    const Eigen::Array2d dy = y - mean_y_;
    mean_x_ += weight / total_ * dx;
    mean_y_ += weight / total_ * dy;
    xx_ += weight * dx * (x - mean_x_);
    xy_ += weight * dx * (y - mean_y_);
    yy_ += weight * dy * (y - mean_y_);
  }

  [[nodiscard]] double total() const { return total_; }
  [[nodiscard]] double mean_x() const { return mean_x_; }
  [[nodiscard]] Eigen::Array2d slopes() const { return xy_ / xx_; }
  [[nodiscard]] Eigen::Array2d squared_errors() const { return (yy_ - xy_ * slopes()).max(0); }

private:
  double total_ = 0;
  double mean_x_ = 0;
  double xx_ = 0;
  Eigen::Array2d mean_y_ = Eigen::Array2d::Zero();
  Eigen::Array2d xy_ = Eigen::Array2d::Zero();
  Eigen::Array2d yy_ = Eigen::Array2d::Zero();
};

struct Points {
  const Array& x;
  const Eigen::ArrayX2d& y;
  const Array& weights;

  void add(LineFit& line, Index i) const { line.add(weights[i], x[i], y.row(i).transpose()); }

  [[nodiscard]] LineBlock fit(Index first, Index end) const {
    LineFit line;
    for (Index i = first; i < end; ++i) {
      add(line, i);
    }
    // The part of x^2 that is orthogonal to the lines carries the curvature.
    const auto weight = weights.segment(first, end - first);
    const Array u = x.segment(first, end - first) - line.mean_x();
    const double spread = (weight * u.square()).sum();
    const Array bend = u.square() - (weight * u.cube()).sum() / spread * u - spread / line.total();
    const Array rest = y.col(0).segment(first, end - first) - y(first, 0) - line.slopes()[0] * u;
    return {first, end, line.slopes(),
            2 * (weight * bend * rest).sum() / (weight * bend.square()).sum(),
            std::sqrt(line.squared_errors().maxCoeff() / line.total())};
  }

  /// Where two lines fit the block best.
  [[nodiscard]] Index best_split(Index first, Index end) const {
    Array errors(end - first);
    LineFit left;
    for (Index i = first; i + 1 < end; ++i) {
      add(left, i);
      errors[i + 1 - first] = left.squared_errors().sum();
    }
    LineFit right;
    for (Index i = end - 1; i > first; --i) {
      add(right, i);
      errors[i - first] += right.squared_errors().sum();
    }
    // A block spans at least a sixteenth of its parent's x, which bounds the depth of the splits.
    const double least = (x[end - 1] - x[first]) / 16;
    const auto place = [&](double at) {
      const Index found = std::lower_bound(x.begin() + first, x.begin() + end, at) - x.begin();
      return std::clamp(found, first + fewest_points_on_a_line, end - fewest_points_on_a_line);
    };
    const Index low = place(x[first] + least);
    Index best = 0;
    errors.segment(low - first, place(x[end - 1] - least) + 1 - low).minCoeff(&best);
    return low + best;
  }

  void split(const LineBlock& block, double tolerance, std::vector<LineBlock>& blocks) const {
    if (block.misfit <= tolerance || block.end - block.first < 2 * fewest_points_on_a_line) {
      blocks.push_back(block);
      return;
    }
    const Index middle = best_split(block.first, block.end);
    split(fit(block.first, middle), tolerance, blocks);
    split(fit(middle, block.end), tolerance, blocks);
  }
};

} // namespace

PiecewiseLines fit_lines(const Array& x, const Eigen::ArrayX2d& y, const Array& weights,
                         double tolerance) {
  const Points points{x, y, weights};
  PiecewiseLines lines{points.fit(0, x.size())};
  points.split(lines.whole, tolerance, lines.blocks);
  return lines;
}

} // namespace bbpflow::detail
