#include "bbpflow/spectra/hessian.hpp"
#include "core/singular_system.hpp"
#include "model/shape.hpp"
#include "spectra/hessian/frame.hpp"

namespace bbpflow {

ContactAsymptote hessian_contact_asymptote(const FrameState& state) {
  const detail::HessianFrame frame(state.teacher(), state.factor());
  const Index size = frame.weights.size();
  detail::require_memory(10 * detail::matrix_bytes(size, size), "reduce the width or the modes");
  const auto width = static_cast<double>(state.width());
  const auto bands = detail::symmetric_eigenpairs(frame.mean);
  const Vector neuron = bands.vectors.rightCols(1);

  // The band's own entry of A is a quadratic form xi^T B xi, with mean square tr(B)^2 + 2 tr(B^2).
  const Vector direction = 2 / width * frame.weights * neuron;
  const Matrix form = direction * direction.transpose() + 2 / width * frame.error;
  ContactAsymptote result{.centre = form.trace(),
                          .spread =
                              std::sqrt((form.trace() * form.trace()) + (2 * form.squaredNorm())),
                          .constants = Vector(state.modes()),
                          .kappas = Vector(state.modes())};

  // kappa = 1 + (4 mu / P) y^T (H - centre)^-1 y, where H lacks the branch's own direction and y is
  // the parallel part of that direction's mode.
  const Matrix shifted = frame.population() - result.centre * Matrix::Identity(size, size);
  for (Index mode = 0; mode < state.modes(); ++mode) {
    Vector parallel = frame.directions.col(mode);
    parallel.tail(frame.size() - frame.parallel).setZero();
    const Vector residual = (frame.directions.col(mode) - parallel).normalized();
    const Vector own = (residual * neuron.transpose()).reshaped();
    const Matrix others = Matrix::Identity(size, size) - own * own.transpose();
    const auto [values, vectors] = detail::symmetric_eigenpairs(others * shifted * others);
    const Eigen::ArrayXd overlaps =
        vectors.transpose() * (parallel * neuron.transpose()).reshaped();
    const auto counts = values.array().abs() > 1e-12 * values.lpNorm<Eigen::Infinity>();
    result.kappas[mode] = 1 + (4 / width * state.teacher().strengths()[mode] *
                               counts.select(overlaps.square() / values.array(), 0).sum());
    result.constants[mode] = width * result.spread / (4 * std::abs(result.kappas[mode]));
  }
  return result;
}

} // namespace bbpflow
