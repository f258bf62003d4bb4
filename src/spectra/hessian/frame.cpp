#include "spectra/hessian/frame.hpp"

#include "core/singular_system.hpp"

namespace bbpflow::detail {
namespace {

/// A direction that adds less than this share of its length adds only rounding.
constexpr double least_novelty = 1e-7;

} // namespace

HessianFrame::HessianFrame(const Teacher& teacher, const Matrix& rows) {
  const Index modes = teacher.modes();
  basis.resize(rows.rows(), std::min(rows.rows(), rows.cols() + modes));
  Index count = 0;
  const auto add = [&](Vector direction) {
    direction.stableNormalize();
    for (int pass = 0; pass < 2; ++pass) {
      direction -= basis.leftCols(count) * (basis.leftCols(count).transpose() * direction);
    }
    if (direction.norm() > least_novelty) {
      basis.col(count++) = direction.normalized();
    }
  };
  for (const auto& column : rows.colwise()) {
    add(column);
  }
  parallel = count;
  for (Index mode = 0; mode < modes; ++mode) {
    add(Vector::Unit(rows.rows(), mode));
  }
  basis.conservativeResize(Eigen::NoChange, count);

  const auto width = static_cast<double>(rows.cols());
  weights = basis.transpose() * rows;
  directions = basis.topRows(modes).transpose();
  error = weights * weights.transpose() / width -
          directions * teacher.strengths().asDiagonal() * directions.transpose();
  mean = 4 / (width * width) * weights.transpose() * weights;
  mean.diagonal().array() += 2 / width * error.trace();

  // What is left of a learned mode may point along another. Being short, it yields to that one.
  residuals =
      directions * (teacher.strengths() / teacher.strengths().maxCoeff()).cwiseSqrt().asDiagonal();
  residuals.topRows(parallel).setZero();
  const ThinSvd svd = thin_svd(residuals);
  const Index rank = (svd.values.array() > least_novelty).count();
  residuals = svd.left.leftCols(rank) * svd.right.leftCols(rank).transpose();
}

Matrix HessianFrame::population(const MatrixRef& v) const {
  const auto count = static_cast<double>(width());
  return v * mean + 4 / count * error * v +
         4 / (count * count) *
             (weights.cwiseProduct(v).sum() * weights + weights * (v.transpose() * weights));
}

Matrix HessianFrame::population() const {
  Matrix whole(weights.size(), weights.size());
  for (Index j = 0; j < whole.cols(); ++j) {
    whole.col(j) = population(Vector::Unit(whole.rows(), j).eval().reshaped(size(), width()).eval())
                       .reshaped();
  }
  return whole;
}

Outlier HessianFrame::outlier(double value, const MatrixRef& v, double mass_on_inputs) const {
  Outlier outlier{.value = value,
                  .residue = std::min(v.squaredNorm(), 1.0),
                  .teacher_mass = (directions.transpose() * v).rowwise().squaredNorm(),
                  .residual_mass = (residuals.transpose() * v).rowwise().squaredNorm(),
                  .parallel_mass = v.topRows(parallel).squaredNorm()};
  Index mode = 0;
  if (mass_on_inputs > outlier.residue) {
    outlier.kind = BranchKind::spike;
  } else if (outlier.residual_mass.sum() > outlier.parallel_mass) {
    outlier.kind = BranchKind::residual;
    outlier.residual_mass.maxCoeff(&mode);
    outlier.mode = mode;
  } else {
    // Rotations of the neurons leave W W^T as it is, and belong to no mode.
    const Matrix change = weights * v.transpose();
    const bool rotates =
        2 * (change + change.transpose()).norm() < (change - change.transpose()).norm();
    outlier.kind = BranchKind::parallel;
    if (!rotates && outlier.teacher_mass.maxCoeff(&mode) > 2 * outlier.residue / 3) {
      outlier.mode = mode;
    }
  }
  return outlier;
}

// A sum of masses is blind to branches that cross or mix, and to spikes, which have next to none.
void set_contact_margins(Index modes, Spectrum& spectrum) {
  spectrum.margins = Vector::Constant(modes, -contact_mass);
  for (const Outlier& outlier : spectrum.outliers) {
    if (outlier.value < spectrum.lower_threshold) {
      spectrum.margins += outlier.residual_mass;
    }
  }
}

} // namespace bbpflow::detail
