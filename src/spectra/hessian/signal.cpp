#include "spectra/hessian/signal.hpp"

#include "bbpflow/spectra/operator.hpp"
#include "model/shape.hpp"

namespace bbpflow::detail {

HessianSignal::HessianSignal(const HessianFrame& frame, const HessianLaw& law, Index outside_dim)
    : frame_(frame), law_(law), outside_dim_(outside_dim),
      directions_(frame.size() + law.spikes.count()) {}

void HessianSignal::follow(Gap& gap, int side, Index outermost) {
  gap_ = &gap;
  side_ = side;
  outermost_ = std::min(outermost, size());
  known_.clear();
}

Matrix HessianSignal::lift(const Matrix& pairs, const Matrix& weighted_pairs, Index size) const {
  const Matrix products = pairs.transpose() * weighted_pairs;
  return Matrix::NullaryExpr(this->size(), this->size(), [&](Index row, Index col) {
    const Index i = row % directions_;
    const Index j = col % directions_;
    return std::max(i, j) < size
               ? products(pair_index(row / directions_, col / directions_), pair_index(i, j))
               : 0;
  });
}

Matrix HessianSignal::dense(const DysonPoint& point) {
  const Nodes& nodes = law_.nodes;
  const Index width = frame_.width();
  if (constant_.size() == 0) {
    require_memory(
        (8 * matrix_bytes(size(), size())) +
            (2 * matrix_bytes(nodes.count(), frame_.size() * frame_.size() + width * width)),
        "ask for the outermost roots only");
    const Matrix zero = Matrix::Zero(width, width);
    weighted_pairs_ = nodes.w.asDiagonal() * column_pairs<double>(nodes.xi);
    constant_.setZero(size(), size());
    if (law_.completed) {
      constant_ = frame_.population() -
                  lift(NodeMatrices<double>(nodes, zero).pairs(), weighted_pairs_, frame_.size());
    }
    if (const Nodes& spikes = law_.spikes; spikes.count() > 0) {
      Matrix inputs(spikes.count(), directions_);
      inputs << spikes.xi,
          std::sqrt(outside_dim_) * Matrix::Identity(spikes.count(), spikes.count());
      constant_ += lift(NodeMatrices<double>(spikes, zero).pairs(),
                        spikes.w.asDiagonal() * column_pairs<double>(inputs), directions_);
    }
  }
  const NodeMatrices<double> matrices(nodes, point.g);
  Matrix whole = constant_ + lift(matrices.pairs(), weighted_pairs_, frame_.size());
  // To all other inputs, a spike's direction is one of the bulk.
  for (Index i = frame_.size(); i < directions_; ++i) {
    const auto entries = Eigen::seqN(i, width, directions_);
    whole(entries, entries) += matrices.mean();
  }
  return whole;
}

Eigenpairs HessianSignal::outermost_pairs(const DysonPoint& point) {
  const Nodes& nodes = law_.nodes;
  const NodeMatrices<double> matrices(nodes, point.g);
  const Matrix whole = law_.spikes.count() > 0 ? dense(point) : Matrix();
  const auto apply = [&](const Vector& x) -> Vector {
    if (whole.size() > 0) {
      return whole * x;
    }
    const Matrix v = x.reshaped(directions_, frame_.width());
    const Matrix hidden = nodes.xi * v;
    Matrix weighted = matrices.times(hidden);
    Matrix image = Matrix::Zero(v.rows(), v.cols());
    if (law_.completed) {
      const Vector along = nodes.u.cwiseProduct(hidden) * Vector::Ones(v.cols());
      weighted -= nodes.s.asDiagonal() * hidden + along.asDiagonal() * nodes.u;
      image = frame_.population(v);
    }
    weighted.array().colwise() *= nodes.w.array();
    image.noalias() += nodes.xi.transpose() * weighted;
    return image.reshaped();
  };
  using End = EigenpairOptions::End;
  EigenpairOptions options{
      .end = side_ > 0 ? End::largest : End::smallest, .count = outermost_, .tolerance = 1e-7};
  if (!known_.empty()) {
    options.start = known_.begin()->second.vectors.rowwise().sum();
  }
  const EigenpairSet found = extreme_eigenpairs({size(), apply}, options).value();
  return side_ > 0 ? Eigenpairs{found.values, found.vectors}
                   : Eigenpairs{found.values.reverse(), found.vectors.rowwise().reverse()};
}

const Eigenpairs& HessianSignal::eigenpairs(double position) {
  if (!known_.contains(position)) {
    const DysonPoint& point = gap_->at(-position);
    Eigenpairs pairs = outermost_ > 0 ? outermost_pairs(point) : symmetric_eigenpairs(dense(point));
    constexpr Index most_kept_entries = 1 << 22;
    if (std::ssize(known_) * pairs.vectors.size() > most_kept_entries) {
      known_.clear();
    }
    known_.emplace(position, std::move(pairs));
  }
  return known_.at(position);
}

ReducedEquation::Count HessianSignal::count(double position) {
  const double z = gap_->at(-position).z;
  const Vector& values = eigenpairs(position).values;
  return {.value = z,
          .excess = values.array() - z,
          .offset = side_ < 0 ? size() - values.size() : 0,
          .noise = (outermost_ > 0 ? 1e-8 : 1e-10) * values.lpNorm<Eigen::Infinity>()};
}

// K' = <T g' T (x) xi xi^T>.
ReducedEquation::NullSpace HessianSignal::null_space(double position, Index first, Index size) {
  const Nodes& nodes = law_.nodes;
  const DysonPoint& point = gap_->at(-position);
  const NodeMatrices<double> matrices(nodes, point.g);
  const Matrix fall = point.dg / std::max(-point.dz, 1e-100);
  const Matrix on_spikes = law_.spikes.count() > 0 ? matrices.sandwich(fall) : fall;
  const Matrix vectors = eigenpairs(position).vectors.middleCols(first, size);
  Matrix images(vectors.rows(), size);
  for (Index j = 0; j < size; ++j) {
    Matrix v = vectors.col(j).reshaped(directions_, frame_.width());
    Matrix weighted = matrices.times(matrices.times(nodes.xi * v.topRows(frame_.size())) * fall);
    weighted.array().colwise() *= nodes.w.array();
    v.topRows(frame_.size()) = nodes.xi.transpose() * weighted;
    v.bottomRows(law_.spikes.count()) *= on_spikes;
    images.col(j) = v.reshaped();
  }
  return {vectors, vectors.transpose() * (vectors + images)};
}

Outlier HessianSignal::outlier(const Root& root) const {
  const Matrix v = root.vector.reshaped(directions_, frame_.width());
  return frame_.outlier(root.value, v.topRows(frame_.size()),
                        v.bottomRows(law_.spikes.count()).squaredNorm());
}

} // namespace bbpflow::detail
