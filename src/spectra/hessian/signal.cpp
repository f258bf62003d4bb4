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

Matrix HessianSignal::constant_part() const {
  const Index width = frame_.width();
  require_memory(12 * matrix_bytes(size(), size()), "ask for the outermost roots only");
  const Matrix zero = Matrix::Zero(width, width);
  if (law_.completed) {
    return frame_.population() - NodeMatrices<double>(law_.nodes, zero).lifted();
  }
  if (law_.spikes.count() == 0) {
    return Matrix::Zero(size(), size());
  }
  Nodes spikes = law_.spikes;
  spikes.xi.conservativeResize(Eigen::NoChange, directions_);
  spikes.xi.rightCols(spikes.count()) =
      std::sqrt(outside_dim_) * Matrix::Identity(spikes.count(), spikes.count());
  return NodeMatrices<double>(spikes, zero).lifted();
}

Matrix HessianSignal::dense(const NodeMatrices<double>& matrices) {
  if (constant_.size() == 0) {
    constant_ = constant_part();
  }
  const Index width = frame_.width();
  const Index rows = frame_.size();
  const Matrix on_frame = matrices.lifted();
  Matrix whole = constant_;
  for (Index a = 0; a < width; ++a) {
    for (Index b = 0; b < width; ++b) {
      auto block = whole.block(a * directions_, b * directions_, directions_, directions_);
      block.topLeftCorner(rows, rows) += on_frame.block(a * rows, b * rows, rows, rows);
      // To all other inputs, a spike's direction is one of the bulk.
      block.diagonal().tail(directions_ - rows).array() += matrices.mean()(a, b);
    }
  }
  return whole;
}

Eigenpairs HessianSignal::outermost_pairs(const NodeMatrices<double>& matrices) {
  const Matrix whole = law_.spikes.count() > 0 ? dense(matrices) : Matrix();
  const auto apply = [&](const Vector& x) -> Vector {
    if (whole.size() > 0) {
      return whole * x;
    }
    const Matrix v = x.reshaped(directions_, frame_.width());
    Matrix image = matrices.lifted_times(v, law_.completed);
    if (law_.completed) {
      image += frame_.population(v);
    }
    return image.reshaped();
  };
  using End = EigenpairOptions::End;
  EigenpairOptions options{.end = side_ > 0 ? End::largest : End::smallest,
                           .count = outermost_,
                           .tolerance = std::max(law_.accuracy, 1e-8)};
  if (!known_.empty()) {
    options.start = known_.begin()->second.vectors.rowwise().sum();
  }
  const EigenpairSet found = extreme_eigenpairs({size(), apply}, options).value();
  return side_ > 0 ? Eigenpairs{found.values, found.vectors}
                   : Eigenpairs{found.values.reverse(), found.vectors.rowwise().reverse()};
}

const Eigenpairs& HessianSignal::eigenpairs(double position) {
  if (!known_.contains(position)) {
    const NodeMatrices<double> matrices(law_.nodes, gap_->at(-position).g);
    Eigenpairs pairs =
        outermost_ > 0 ? outermost_pairs(matrices) : symmetric_eigenpairs(dense(matrices));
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
          .noise = std::max(law_.accuracy / 100, 1e-10) * values.lpNorm<Eigen::Infinity>()};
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
    v.topRows(frame_.size()) = matrices.lifted_sandwich_times(fall, v.topRows(frame_.size()));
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
