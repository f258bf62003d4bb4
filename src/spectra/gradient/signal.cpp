#include "spectra/gradient/signal.hpp"

#include "model/row_space.hpp"

#include <numbers>

namespace bbpflow::detail {

/// With h = T22 + T12^2 / (z - T11) and psi = P z / (4 h), a root makes psi(E) - Sigma singular.
struct GradientSignal::Reduction {
  Reduction(const GradientSignal& signal, const DysonPoint& point)
      : energy(signal.nodes_, signal.laws_, point.g), x(point.z - energy.value().col(0)),
        hx(energy.value().col(2) * x + energy.value().col(1).square()),
        offset((x < 0).count() - (hx * x < 0).count()) {
    const Eigen::ArrayXd psi = signal.width_ * point.z / 4 * x / hx;
    // The small matrix has the square of the large one's condition number, and feels E's rounding.
    const double trace = signal.width_ / 4 * signal.factor_.squaredNorm();
    if (psi.abs().minCoeff() > 1e-5 * std::max(trace, 1e-2 * signal.errors_.abs().maxCoeff())) {
      solve_on_teacher(signal, psi);
    } else {
      Matrix whole = signal.width_ / 4 * signal.factor_ * signal.factor_.transpose();
      whole.diagonal() -= psi.matrix();
      excess = symmetric_eigenpairs(whole);
    }
  }

  /// By F = 1/mu - Theta^T (psi - E)^-1 Theta. Written with E Theta = Sigma Theta - Theta mu, it
  /// does not cancel when the weights are small.
  void solve_on_teacher(const GradientSignal& signal, const Eigen::ArrayXd& psi) {
    const Vector& roots = signal.root_strengths_;
    const Vector gain = (psi - signal.errors_).inverse();
    const Matrix pulled =
        gain.asDiagonal() * (psi.matrix().asDiagonal() * signal.teacher_ - signal.covariance_);
    Matrix scaled = roots.asDiagonal() * (signal.teacher_.transpose() * pulled) *
                    roots.cwiseInverse().asDiagonal();
    for (Index i = 0; i < scaled.rows(); ++i) { // each entry from its more accurate side
      for (Index j = 0; j < i; ++j) {
        scaled(i, j) = scaled(j, i) = roots[j] < roots[i] ? scaled(j, i) : scaled(i, j);
      }
    }
    excess = symmetric_eigenpairs(-scaled);
    excess.vectors = gain.asDiagonal() * (signal.teacher_ * (roots.asDiagonal() * excess.vectors));
    offset += (gain.array() < 0).count();
  }

  SelfEnergy<double> energy;
  Eigen::ArrayXd x;  ///< z - T11
  Eigen::ArrayXd hx; ///< h x
  Index offset;
  Eigenpairs excess; ///< where a value vanishes, its vector is null for psi(E) - Sigma
};

GradientSignal::GradientSignal(const FrameState& state, const Eigenpairs& error,
                               const ResidualLaw& law)
    : width_(static_cast<double>(state.width())),
      root_strengths_(state.teacher().strengths().cwiseSqrt()), nodes_(law.nodes()),
      errors_(error.values), laws_(law.tilted(error.values)),
      teacher_(error.vectors.topRows(state.modes()).transpose()) {
  const Matrix weights = RowSpace(state).factor();
  factor_ = 2 / width_ * error.vectors.transpose() * weights;
  alignments_ = weights.topRows(state.modes()).transpose();
  covariance_ = factor_ * alignments_ / 2;
  for (auto column : alignments_.colwise()) {
    column.stableNormalize();
  }
}

ReducedEquation::Count GradientSignal::count(double position) {
  const DysonPoint point = solution_(position);
  const Reduction reduction(*this, point);
  return {.value = point.z, .excess = reduction.excess.values, .offset = reduction.offset};
}

Matrix GradientSignal::overlaps(const MatrixRef& left, const MatrixRef& right) const {
  Matrix both(2 * teacher_.cols(), left.cols());
  both << teacher_.transpose() * left, alignments_.transpose() * right;
  return std::numbers::sqrt2 * both; // each side holds half of a unit vector of the dilation
}

ReducedEquation::NullSpace GradientSignal::null_space(double position, Index first, Index size) {
  const DysonPoint point = solution_(position);
  const Reduction reduction(*this, point);
  const Matrix seeds = reduction.hx.inverse().matrix().asDiagonal() *
                       reduction.excess.vectors.middleCols(first, size);
  const auto times = [](const Eigen::ArrayXd& diagonal, const Matrix& matrix) -> Matrix {
    return diagonal.matrix().asDiagonal() * matrix;
  };
  const Matrix left = times(reduction.energy.value().col(1), seeds);
  const Matrix image = times(reduction.x, seeds); // B right
  const Matrix right = factor_.transpose() * times(reduction.hx, seeds) / point.z;
  // dz is zero at an edge, and so is the residue.
  const auto slope = reduction.energy.derivative(point.dg / std::min(point.dz, -1e-100));
  return {overlaps(left, right),
          right.transpose() * right +
              left.transpose() * (left - times(slope.col(0), left) - times(slope.col(1), image)) -
              image.transpose() * (times(slope.col(1), left) + times(slope.col(2), image))};
}

Eigenpairs GradientSignal::dilation(const DysonPoint& point) const {
  const Matrix energy = SelfEnergy<double>(nodes_, laws_, point.g).value();
  const Index rows = factor_.rows();
  const Index rank = factor_.cols();
  const Matrix coupling = energy.col(1).asDiagonal() * factor_;
  Matrix matrix(rows + rank, rows + rank);
  matrix << energy.col(0).asDiagonal().toDenseMatrix(), coupling, coupling.transpose(),
      factor_.transpose() * energy.col(2).asDiagonal() * factor_;
  const auto [values, vectors] = symmetric_eigenpairs(matrix);
  return {values.head(rank),
          overlaps(vectors.topLeftCorner(rows, rank), vectors.bottomLeftCorner(rank, rank))};
}

} // namespace bbpflow::detail
