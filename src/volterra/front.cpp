#include "bbpflow/volterra/front.hpp"

#include "core/require.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace bbpflow {
namespace {

using Array = Eigen::ArrayXd;

constexpr Index fewest_modes = 3;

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

/// The logarithms of a window's ranks, strengths and scales.
class LogPlot {
public:
  LogPlot(Window window, const Array& strengths, const Array& scales)
      : first_(window.first),
        weights_(Array::LinSpaced(window.size(), static_cast<double>(window.first + 1),
                                  static_cast<double>(window.end))
                     .inverse()),
        x_(-weights_.log()), strengths_(strengths.log()), scales_(scales.log()) {}

  [[nodiscard]] FrontBlock fit(Window window) const {
    LineFit line;
    for (Index rank = window.first; rank < window.end; ++rank) {
      add(line, rank);
    }
    // The part of x^2 that is orthogonal to the lines carries the curvature.
    const auto part = Eigen::seqN(window.first - first_, window.size());
    const auto weights = weights_(part);
    const Array x = x_(part) - line.mean_x();
    const double spread = (weights * x.square()).sum();
    const Array bend = x.square() - (weights * x.cube()).sum() / spread * x - spread / line.total();
    const auto rest = strengths_(part) - strengths_[part[0]] - line.slopes()[0] * (x - x[0]);
    return {window,
            {-line.slopes()[0], -line.slopes()[1]},
            2 * (weights * bend * rest).sum() / (weights * bend.square()).sum(),
            std::sqrt(line.squared_errors().maxCoeff() / line.total())};
  }

  /// The rank at which two lines fit the window best.
  [[nodiscard]] Index best_split(Window window) const {
    Array errors(window.size());
    LineFit left;
    for (Index rank = window.first; rank + 1 < window.end; ++rank) {
      add(left, rank);
      errors[rank + 1 - window.first] = left.squared_errors().sum();
    }
    LineFit right;
    for (Index rank = window.end - 1; rank > window.first; --rank) {
      add(right, rank);
      errors[rank - window.first] += right.squared_errors().sum();
    }
    // A block is at least a sixteenth of its parent, which bounds the depth of the splits.
    const Index margin = std::max(fewest_modes, window.size() / 16);
    Index best = 0;
    errors.segment(margin, window.size() + 1 - (2 * margin)).minCoeff(&best);
    return window.first + margin + best;
  }

private:
  void add(LineFit& line, Index rank) const {
    const Index i = rank - first_;
    line.add(weights_[i], x_[i], {strengths_[i], scales_[i]});
  }

  Index first_;
  Array weights_;
  Array x_;
  Array strengths_;
  Array scales_;
};

void split(const LogPlot& plot, const FrontBlock& block, double tolerance,
           std::vector<FrontBlock>& blocks) {
  const Window window = block.window;
  if (block.misfit <= tolerance || window.size() < 2 * fewest_modes) {
    blocks.push_back(block);
    return;
  }
  const Index middle = plot.best_split(window);
  split(plot, plot.fit({window.first, middle}), tolerance, blocks);
  split(plot, plot.fit({middle, window.end}), tolerance, blocks);
}

void require_exponents(const PowerLaws& laws) {
  detail::require(laws.has_exponents(), "zeta",
                  "must be positive, with zeta + beta > 1, but they are {} and {}", laws.zeta,
                  laws.beta);
}

} // namespace

double PowerLaws::amplitude_decay(double exponent) const {
  return risk_decay(exponent) / 2;
}

double PowerLaws::risk_decay(double exponent) const {
  return 1 / tail_cost(exponent);
}

double PowerLaws::hard_edge_cost(double exponent) {
  detail::require_between("exponent", exponent, 0, 1);
  return (1 - exponent) / 2;
}

double PowerLaws::tail_cost(double exponent) const {
  require_exponents(*this);
  detail::require_between("exponent", exponent, 0, 1);
  return zeta * (1 + exponent) / (2 * (zeta + beta - 1));
}

double PowerLaws::balanced_cost(double exponent) const {
  return std::max(hard_edge_cost(exponent), tail_cost(exponent));
}

double PowerLaws::best_exponent() const {
  require_exponents(*this);
  return std::clamp((beta - 1) / ((2 * zeta) + beta - 1), 0.0, 1.0);
}

Window window_between(const Vector& signal, double low, double high) {
  detail::require(low <= high, "low", "must not exceed high, but they are {} and {}", low, high);
  return {(signal.array() > high).count(), (signal.array() >= low).count()};
}

Front fit_front(const Vector& strengths, const Vector& scales, Window window, double tolerance) {
  detail::require(scales.size() == strengths.size(), "scales", "has {} values for {} modes",
                  scales.size(), strengths.size());
  detail::require(window.first >= 0 && window.end <= strengths.size() &&
                      window.size() >= fewest_modes,
                  "window", "needs {} of the {} modes, but is [{}, {})", fewest_modes,
                  strengths.size(), window.first, window.end);
  detail::require_positive("tolerance", tolerance);
  detail::require_finite("strengths", strengths);
  std::vector<Index> order(strengths.size());
  std::iota(order.begin(), order.end(), 0);
  if (!std::is_sorted(strengths.begin(), strengths.end(), std::greater{})) {
    std::ranges::stable_sort(order, std::greater{}, [&](Index i) { return strengths[i]; });
  }
  const auto ranked = std::span<const Index>(order).subspan(window.first, window.size());
  const Array own_strengths = strengths(ranked);
  const Array own_scales = scales(ranked);
  detail::require((own_strengths > 0 && own_scales > 0 && own_scales.isFinite()).all(), "window",
                  "needs positive, finite strengths and scales");

  const LogPlot plot(window, own_strengths, own_scales);
  Front front{plot.fit(window)};
  split(plot, front.whole, tolerance, front.blocks);
  return front;
}

} // namespace bbpflow
