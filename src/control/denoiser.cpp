#include "bbpflow/control/denoiser.hpp"

#include "bbpflow/spectra/gradient.hpp"
#include "core/line_fit.hpp"
#include "core/minimize.hpp"
#include "core/require.hpp"
#include "core/singular_system.hpp"
#include "dynamics/mean_field_map.hpp"
#include "model/noise_equivalent.hpp"

#include <algorithm>
#include <span>

namespace bbpflow {
namespace {

using Array = Eigen::ArrayXd;
using detail::require;

/// Relative to the largest, what is left of a mass or a ratio that would underflow.
constexpr double negligible = 1e-12;

Array smooth(const SpectralMeasure& measure, const Array& grid, double bandwidth) {
  Array sum = Array::Zero(grid.size());
  for (Index i = 0; i < measure.values.size(); ++i) {
    const auto distance = (grid - std::log(measure.values[i])) / bandwidth;
    sum += measure.weights[i] * (-0.5 * distance.square()).max(-200).exp();
  }
  return sum;
}

} // namespace

SignalAndBulk signal_and_bulk(const Spectrum& gradient, Index width) {
  require(gradient.matrix == MatrixKind::gradient, "spectrum", "must be that of a gradient");
  std::vector<std::pair<double, double>> signal;
  std::vector<std::pair<double, double>> bulk;
  for (std::size_t i = 1; i < gradient.density.size(); ++i) {
    const DensityPoint& below = gradient.density[i - 1];
    const DensityPoint& above = gradient.density[i];
    bulk.emplace_back((below.value + above.value) / 2,
                      static_cast<double>(width) * (above.cumulative - below.cumulative));
  }
  for (const Outlier& outlier : gradient.outliers) {
    signal.emplace_back(outlier.value, outlier.residue);
    bulk.emplace_back(outlier.value, 1);
  }
  return {SpectralMeasure::of(std::move(signal)), SpectralMeasure::of(std::move(bulk))};
}

// Direction j has the second moment h_j. One atom, of mass p at sigma, matches its first two
// moments.
SignalAndBulk signal_and_bulk(const FrameState& state, Index batch) {
  detail::require_batch(batch);
  const Matrix& factor = state.factor();
  const Matrix gradient = state.gradient();
  const auto mix =
      detail::moment_factors(state.error_trace(), state.risk(), state.dim(), state.width(), batch);
  Matrix stack(2 * factor.rows(), factor.cols());
  stack << mix.gradient * gradient + mix.mixed * factor, mix.weights * factor;
  const detail::ThinSvd moments = detail::thin_svd(stack);
  if (moments.values.size() == 0) {
    return {};
  }
  const Array variances = moments.values.array().square();
  const Array gains = GradientNoise{variances, state.dim(), batch}.moments(0.5).array() / variances;
  const Array masses = variances * gains.square();
  const Matrix span = detail::thin_svd(factor).left;
  const Matrix turning = (gradient - span * (span.transpose() * gradient)) * moments.right;
  const Array residues = turning.colwise().squaredNorm().transpose().array() / variances;
  return {{gains.inverse(), masses * (residues > 1e-24).select(residues, 0)},
          {gains.inverse(), masses}};
}

double AmpProjection::exponent() const {
  return std::clamp(whole.slope, 0.0, 1.0);
}

Denoiser::Denoiser(const Vector& values, const Vector& bulk, const Vector& ratio, double eps) {
  require(values.size() >= detail::fewest_points_on_a_line && bulk.size() == values.size() &&
              ratio.size() == values.size(),
          "denoiser", "needs three or more values, each with a mass and a ratio");
  detail::require_increasing("values", std::span(values.data(), values.size()));
  require(values[0] > 0 && bulk.allFinite() && ratio.allFinite() && bulk.minCoeff() > 0 &&
              ratio.minCoeff() >= 0 && ratio.maxCoeff() > 0,
          "denoiser",
          "needs positive values and masses, and ratios that are not negative nor all zero");
  detail::require_non_negative("eps", eps);
  log_values_ = values.array().log();
  softened_ = values.unaryExpr([&](double value) { return std::log(std::hypot(value, eps)); });
  bulk_ = bulk / bulk.sum();
  ratio_ = (ratio / ratio.maxCoeff()).array().max(negligible);
  ratio_ /= std::sqrt((bulk_ * ratio_.square()).sum());
}

Denoiser Denoiser::smoothed(const SignalAndBulk& measures, double bandwidth, double eps) {
  detail::require_between("bandwidth", bandwidth, 0.01, 10);
  for (const SpectralMeasure* measure : {&measures.signal, &measures.bulk}) {
    require(measure->weights.size() == measure->values.size() && measure->weights.allFinite() &&
                measure->values.allFinite() && (measure->values.array() > 0).all(),
            "denoiser", "needs positive singular values, each with a finite weight");
  }
  const SpectralMeasure bulk = measures.bulk.values.size() > 0
                                   ? measures.bulk
                                   : SpectralMeasure{Vector::Ones(1), Vector::Ones(1)};
  const double low = std::log(bulk.values.minCoeff()) - (4 * bandwidth);
  const double high = std::log(bulk.values.maxCoeff()) + (4 * bandwidth);
  const Array grid = Array::LinSpaced(1 + std::lround(2 * (high - low) / bandwidth), low, high);
  Array masses = smooth(bulk, grid, bandwidth);
  masses = masses.max(negligible * masses.maxCoeff());
  const Array signal = smooth(measures.signal, grid, bandwidth).max(0);
  return {grid.exp(), masses, signal.maxCoeff() > 0 ? Array(signal / masses) : (grid - high).exp(),
          eps};
}

Denoiser Denoiser::at(const FrameState& state, Index batch, double eps,
                      const DenoiserOptions& options) {
  if (options.source == DenoiserOptions::Source::mean_field) {
    return smoothed(signal_and_bulk(state, batch), options.bandwidth, eps);
  }
  require(batch / 8 >= state.dim(), "denoiser",
          "the outliers' theory needs a batch of 8 d, but B = {} and d = {}", batch, state.dim());
  const Spectrum spectrum =
      gradient_spectrum(state, {{.samples = batch, .density_points = 64}}).value();
  return smoothed(signal_and_bulk(spectrum, state.width()), options.bandwidth, eps);
}

Array Denoiser::power(double exponent) const {
  return (log_values_ + (exponent - 1) * softened_ - exponent * log_values_.maxCoeff()).exp();
}

double Denoiser::quotient_of(const Array& filter) const {
  const Array scaled = filter / filter.abs().maxCoeff();
  return std::pow((bulk_ * ratio_ * scaled).sum(), 2) / (bulk_ * scaled.square()).sum();
}

double Denoiser::quotient(const std::function<double(double)>& filter) const {
  return quotient_of(log_values_.exp().unaryExpr(filter));
}

double Denoiser::cost(double exponent) const {
  return -std::log(quotient_of(power(exponent)));
}

double Denoiser::signal_scale(double exponent) const {
  const Array weights = bulk_ * ratio_ * power(exponent);
  return (weights * softened_).sum() / weights.sum();
}

double Denoiser::bulk_scale(double exponent) const {
  const Array weights = bulk_ * power(exponent).square();
  return (weights * softened_).sum() / weights.sum();
}

double Denoiser::best_exponent() const {
  return detail::minimize_between([&](double exponent) { return cost(exponent); }, 0, 1).place;
}

AmpProjection Denoiser::projection(double tolerance) const {
  detail::require_positive("tolerance", tolerance);
  // Where there is next to no signal, blocks are not worth telling apart.
  const Array signal = bulk_ * ratio_;
  Index first = 0;
  Index end = signal.size();
  const auto trims = [&](Index i) {
    return end - first > detail::fewest_points_on_a_line && signal[i] < 1e-4 * signal.maxCoeff();
  };
  while (trims(first)) {
    ++first;
  }
  while (trims(end - 1)) {
    --end;
  }
  const auto active = Eigen::seqN(first, end - first);
  const auto lines = detail::fit_lines(log_values_(active), ratio_(active).log().replicate(1, 2),
                                       signal(active), tolerance);
  const auto described = [&](const detail::LineBlock& line) {
    return LogLine{std::exp(log_values_[first + line.first]),
                   std::exp(log_values_[first + std::min(line.end, end - first - 1)]),
                   line.slopes[0], line.curvature, line.misfit};
  };
  AmpProjection result{described(lines.whole)};
  std::ranges::transform(lines.blocks, std::back_inserter(result.blocks), described);
  return result;
}

CustomFilter Denoiser::filter_through(const Array& logarithms) const {
  const Array shape = logarithms - logarithms.maxCoeff();
  const double mean_square = (bulk_ * (2 * shape).exp()).sum();
  return {[self = *this, shape, mean_square](double value, double exponent) {
    const Array& grid = self.log_values_;
    const double x = std::log(value);
    const Index above = std::clamp<Index>((grid <= x).count(), 1, grid.size() - 1);
    const double share = std::min(1.0, (x - grid[above - 1]) / (grid[above] - grid[above - 1]));
    const double logarithm =
        x < grid[0] ? shape[0] + x - grid[0] : std::lerp(shape[above - 1], shape[above], share);
    return std::exp(logarithm + (exponent * grid.maxCoeff())) *
           std::sqrt((self.bulk_ * self.power(exponent).square()).sum() / mean_square);
  }};
}

CustomFilter Denoiser::blockwise_filter(double tolerance) const {
  const AmpProjection lines = projection(tolerance);
  Array shape = log_values_.min(std::log(lines.whole.low)); // linear below the blocks
  for (const LogLine& block : lines.blocks) {
    shape += std::clamp(block.slope, 0.0, 1.0) *
             log_values_.max(std::log(block.low)).min(std::log(block.high));
  }
  return filter_through(shape);
}

CustomFilter Denoiser::full_filter() const {
  return filter_through(ratio_.log());
}

} // namespace bbpflow
