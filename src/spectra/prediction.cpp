#include "spectra/prediction.hpp"

#include "core/singular_system.hpp"
#include "model/shape.hpp"

namespace bbpflow {

Index sample_count(Index samples, Index dim) {
  detail::require_between("samples", samples, 0, 1'000'000'000'000'000'000);
  return samples > 0 ? samples : 32 * dim;
}

std::string theory_caveat(MatrixKind matrix, const FrameState& state, Index samples) {
  const Index dim = state.dim();
  if (matrix == MatrixKind::hessian &&
      (10 * state.width() > dim || 4 * (state.width() + state.modes()) > dim)) {
    return fmt::format("the Hessian's theory needs P and k small against d (P <= d/10 and P + k <= "
                       "d/4), but P = {}, k = {} and d = {}",
                       state.width(), state.modes(), dim);
  }
  if (matrix == MatrixKind::gradient && 16 * std::min(state.width(), state.modes()) > dim) {
    return fmt::format(
        "the gradient's theory takes its roots as isolated, but {} of them repel each other "
        "unless d is 16 times that, and d = {}",
        std::min(state.width(), state.modes()), dim);
  }
  if (const double shift = matrix == MatrixKind::gradient ? detail::gradient_bulk_shift(state) : 0;
      shift > 0.15) {
    return fmt::format("the residuals depend so much on one neuron that the gradient's edge may be "
                       "off by {:.0f} %",
                       100 * shift);
  }
  const double ratio = static_cast<double>(sample_count(samples, dim)) / static_cast<double>(dim);
  return matrix != MatrixKind::weight && ratio < 8
             ? fmt::format("predicted roots and edges need n/d of at least 8, but n/d = {:.3g}",
                           ratio)
             : "";
}

// Along a unit vector u, E[r^2 (u . x)^2] = 2R + 4 tau u^T E u + 8 |E u|^2.
double detail::gradient_bulk_shift(const FrameState& state) {
  const ThinSvd bulk = thin_svd(state.bulk_factor());
  if (bulk.values.size() == 0) {
    return 0;
  }
  const auto width = static_cast<double>(state.width());
  const double trace = state.error_trace();
  const double along = bulk.values[0] * bulk.values[0] / width;
  const Vector image = bulk.values[0] / width * (state.factor() * bulk.right.col(0));
  return std::abs(
      std::sqrt(1 + (((2 * trace * along) + (4 * image.squaredNorm())) / state.risk())) - 1);
}

namespace detail {
namespace {

double unit_of(const FrameState& state) {
  const double size = std::max(state.teacher().strengths().maxCoeff(),
                               state.factor().squaredNorm() / static_cast<double>(state.width()));
  return std::ldexp(1.0, 2 * (std::ilogb(size) / 2));
}

} // namespace

Index checked_samples(const FrameState& state, const TheoryOptions& options) {
  require_between("density_points", options.density_points, 0, 100'000);
  const Index rows = state.factor().rows();
  require_memory(40 * matrix_bytes(rows, rows), "reduce the width or the number of modes");
  if (!options.inputs) {
    return sample_count(options.samples, state.dim());
  }
  require(options.inputs->rows() == rows && options.inputs->cols() > 0, "inputs",
          "must have the factor's {} rows and a column for each sample, but is {} x {}", rows,
          options.inputs->rows(), options.inputs->cols());
  require_finite("inputs", *options.inputs);
  return options.inputs->cols();
}

bool is_outside_bulk(double value, const Spectrum& theory) {
  const auto edges_below = std::ranges::lower_bound(theory.edges, value) - theory.edges.begin();
  if (edges_below == 0 && theory.lower_threshold) {
    return value < *theory.lower_threshold || value > theory.threshold;
  }
  return edges_below < std::ssize(theory.edges) ? edges_below % 2 == 0 : value > theory.threshold;
}

ScaledState::ScaledState(const FrameState& original)
    : unit(unit_of(original)),
      state(Teacher((original.teacher().strengths() / unit).cwiseMax(1e-60)), original.dim(),
            original.factor() / std::sqrt(unit)) {}

Result<Spectrum> predicted(MatrixKind matrix, double value_unit,
                           const std::function<void(Spectrum&)>& predict) {
  Spectrum spectrum{.matrix = matrix};
  try {
    predict(spectrum);
  } catch (const ComputationFailed& failure) {
    return {{.matrix = matrix},
            {Status::Code::stalled, fmt::format("the {} theory has no answer at this state: {}; "
                                                "more samples make it easier",
                                                matrix_name(matrix), failure.what())}};
  }
  std::ranges::stable_sort(spectrum.outliers, std::greater{}, &Outlier::value);
  for (double& edge : spectrum.edges) {
    edge *= value_unit;
  }
  for (Outlier& outlier : spectrum.outliers) {
    outlier.value *= value_unit;
  }
  for (DensityPoint& point : spectrum.density) {
    point.value *= value_unit;
    point.density /= value_unit;
  }
  spectrum.threshold *= value_unit;
  if (spectrum.lower_threshold) {
    *spectrum.lower_threshold *= value_unit;
  }
  spectrum.left_margins *= value_unit;
  spectrum.right_margins *= value_unit;
  return {std::move(spectrum), {}};
}

} // namespace detail
} // namespace bbpflow
