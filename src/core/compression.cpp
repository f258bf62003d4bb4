#include "core/compression.hpp"

#include "core/chebyshev.hpp"

#include <algorithm>
#include <numeric>

namespace bbpflow::detail {
namespace {

// On a panel of unit width in log x, the error falls by a factor of six with each degree.
constexpr Index order = 12;
constexpr Index fewest_worth_compressing = 128;
constexpr Index block_size = 8;

using Block = Eigen::Array<double, block_size, 1>;

const Matrix& transform() {
  static const Matrix matrix = chebyshev_transform(order);
  return matrix;
}

/// The entries from `first` to `end`, up to a block of them, padded with zeros.
Block padded_block(const Vector& values, Index first, Index end) {
  if (first + block_size <= end) {
    return values.segment<block_size>(first);
  }
  Block block = Block::Zero();
  block.head(end - first) = values.segment(first, end - first);
  return block;
}

struct Span {
  Index count = 0;
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  bool steep = false;
  Index panel = -1; ///< its number among those that are interpolated
};

} // namespace

Compression::Compression(const Vector& values, const MatrixRef& weights) {
  if (values.size() <= fewest_worth_compressing) {
    nodes_ = values;
    kept_.resize(values.size());
    std::iota(kept_.begin(), kept_.end(), 0);
    return;
  }
  // A decay stays within a double's range for under 1000 e-folds.
  const double origin = values.minCoeff() * (1 - 1e-3);
  positions_ = (values.array() - origin).log();
  const double lowest = positions_.minCoeff();
  std::vector<Span> spans(static_cast<std::size_t>(positions_.maxCoeff() - lowest) + 1);
  const auto span_of = [&](double position) -> Span& {
    return spans[static_cast<std::size_t>(position - lowest)];
  };
  for (const double position : positions_) {
    Span& span = span_of(position);
    span = {span.count + 1, std::min(span.low, position), std::max(span.high, position)};
  }
  for (const auto& column : weights.colwise()) {
    std::vector<double> masses(spans.size());
    for (Index i = 0; i < values.size(); ++i) {
      masses[&span_of(positions_[i]) - spans.data()] += column[i];
    }
    double below = 0;
    for (std::size_t i = 2; i < spans.size(); ++i) {
      below += masses[i - 2];
      spans[i].steep = spans[i].steep || masses[i] > 1e3 * below;
    }
  }

  std::vector<double> interpolated;
  for (Span& span : spans) {
    if (span.count > order && !span.steep) {
      span.panel = std::ssize(interpolated) / order;
      for (const double angle : chebyshev_angles(order)) {
        interpolated.push_back(origin +
                               std::exp(std::lerp(span.low, span.high, (1 + std::cos(angle)) / 2)));
      }
    }
  }
  for (Index i = 0; i < values.size(); ++i) {
    const Span& span = span_of(positions_[i]);
    if (span.panel < 0) {
      kept_.push_back(i);
      continue;
    }
    const double width = span.high - span.low;
    positions_[i] = width > 0 ? (2 * (positions_[i] - span.low) / width) - 1 : 0;
    if (runs_.empty() || runs_.back().panel != span.panel ||
        runs_.back().first + runs_.back().size != i) {
      runs_.push_back({i, 0, span.panel});
    }
    ++runs_.back().size;
  }

  nodes_.resize(std::ssize(kept_) + std::ssize(interpolated));
  nodes_ << values(kept_), Eigen::Map<const Vector>(interpolated.data(), std::ssize(interpolated));
  for (Index first = std::ssize(kept_); first < nodes_.size(); first += order) {
    panels_.push_back(first);
  }
}

Vector Compression::gather(const Vector& weights) const {
  Matrix moments = Matrix::Zero(order, std::ssize(panels_));
  for (const Run& run : runs_) {
    Eigen::Array<double, block_size, order> sums = decltype(sums)::Zero();
    for (Index i = run.first, end = run.first + run.size; i < end; i += block_size) {
      const Block x = padded_block(positions_, i, end);
      Block term = padded_block(weights, i, end);
      Block next = term * x;
      for (Index degree = 0; degree < order; ++degree) {
        sums.col(degree) += term;
        const Block following = 2 * x * next - term;
        term = next;
        next = following;
      }
    }
    moments.col(run.panel) += sums.colwise().sum().matrix().transpose();
  }
  Vector gathered(nodes_.size());
  gathered.head(std::ssize(kept_)) = weights(kept_);
  gathered.tail(moments.size()) = transform().transpose().lazyProduct(moments).reshaped();
  return gathered;
}

Vector Compression::scatter(const Vector& at_nodes) const {
  const Index count = std::ssize(panels_);
  const Matrix coefficients =
      transform().lazyProduct(at_nodes.tail(order * count).reshaped(order, count));
  Vector values(std::max(positions_.size(), std::ssize(kept_)));
  values(kept_) = at_nodes.head(std::ssize(kept_));
  for (const Run& run : runs_) {
    for (Index i = run.first, end = run.first + run.size; i < end; i += block_size) {
      const Index size = std::min(block_size, end - i);
      values.segment(i, size) =
          chebyshev_sum(coefficients.col(run.panel), padded_block(positions_, i, end)).head(size);
    }
  }
  return values;
}

Vector Compression::typical(const Vector& sizes) const {
  Matrix sums = Matrix::Zero(2, std::ssize(panels_));
  for (const Run& run : runs_) {
    const auto own = sizes.segment(run.first, run.size);
    sums(0, run.panel) += own.sum();
    sums(1, run.panel) += own.squaredNorm();
  }
  Vector result(nodes_.size());
  result.head(std::ssize(kept_)) = sizes(kept_);
  for (Index panel = 0; panel < sums.cols(); ++panel) {
    result.segment<order>(panels_[panel])
        .setConstant(sums(0, panel) > 0 ? sums(1, panel) / sums(0, panel) : 0);
  }
  return result;
}

} // namespace bbpflow::detail
