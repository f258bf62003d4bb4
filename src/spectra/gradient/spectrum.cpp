#include "bbpflow/spectra/gradient.hpp"
#include "bbpflow/spectra/labels.hpp"
#include "core/require.hpp"
#include "spectra/gradient/signal.hpp"
#include "spectra/prediction.hpp"

namespace bbpflow {
namespace {

using detail::DysonPoint;
using detail::Gap;
using Extent = TheoryOptions::Extent;

/// Rounding hides an eigenvalue of S below this share of tr(W W^T) / P.
constexpr double least_share = 1e-12;

Outlier to_outlier(double value, const Vector& overlaps) {
  const Index modes = overlaps.size() / 2;
  const Vector left = overlaps.head(modes).cwiseAbs2();
  return {.value = value,
          .residue = std::min(left.sum(), 1.0),
          .teacher_mass = left,
          .right_mass = overlaps.tail(modes).cwiseAbs2()};
}

/// Left and right masses count alike towards a label.
Matrix label_mass(const Matrix& overlaps) {
  const Index modes = overlaps.rows() / 2;
  return overlaps.topRows(modes).cwiseAbs2() + overlaps.bottomRows(modes).cwiseAbs2();
}

/// An outlier below the threshold takes a free mode that holds a quarter of it.
void label_inner_outliers(Spectrum& spectrum) {
  Matrix mass = Matrix::Zero(spectrum.margins.size(), std::ssize(spectrum.outliers));
  for (Index j = 0; const Outlier& outlier : spectrum.outliers) {
    const Eigen::ArrayXd total = outlier.teacher_mass + outlier.right_mass;
    if (outlier.value < spectrum.threshold) {
      mass.col(j) = (total > 0.5 && spectrum.margins.array() <= 0).select(total, 0);
    }
    ++j;
  }
  for (Index mode = 0; const std::optional<Index> j : assign_modes(mass)) {
    if (j) {
      spectrum.outliers[*j].mode = mode;
    }
    ++mode;
  }
}

detail::Eigenpairs error_of(const FrameState& state) {
  Matrix error = state.factor() * state.factor().transpose() / state.width();
  error.diagonal().head(state.modes()) -= state.teacher().strengths();
  return detail::symmetric_eigenpairs(error);
}

/// The theory at one state, in scaled units.
class Problem {
public:
  Problem(const FrameState& state, const GradientOptions& options)
      : options_(options), samples_(detail::checked_samples(state, options.theory)), scaled_(state),
        error_(error_of(scaled_.state)) {
    if (error_.values.lpNorm<Eigen::Infinity>() < 1e-14 || state.factor().isZero(0)) {
      return;
    }
    if (const auto& inputs = options.theory.inputs) {
      const Matrix coordinates = error_.vectors.transpose() * *inputs;
      law_.emplace(error_.values, coordinates.cwiseAbs2().transpose() * error_.values);
    } else {
      law_.emplace(error_.values, samples_);
    }
    if (options.gaussian_noise) {
      law_->make_gaussian();
    }
    bulk_system_ = detail::thin_svd(scaled_.state.bulk_factor() / std::sqrt(state.width()));
    const Vector values = bulk_system_.values.cwiseAbs2();
    const double least_bulk_value =
        least_share * scaled_.state.factor().squaredNorm() / static_cast<double>(state.width());
    // What counts must lie well above the floor of the search.
    const Index count = (values.array() > least_bulk_value).count();
    floor_ = bulk_of(Vector::Constant(1, least_bulk_value)).bands().front().centre;
    if (count > 0 && values[0] > 100 * least_bulk_value) {
      bulk_.emplace(bulk_of(values.head(count)));
    }
  }

  [[nodiscard]] double unit() const { return std::pow(scaled_.unit, 1.5); }

  void predict(Spectrum& spectrum) {
    spectrum.caveat = theory_caveat(MatrixKind::gradient, state(), samples_);
    spectrum.margins = Vector::Constant(state().modes(), -1);
    spectrum.mass_at_zero =
        1 - (static_cast<double>(bulk_ ? std::min(std::ssize(bulk_->bands()), samples_) : 0) /
             static_cast<double>(state().width()));
    if (!law_) {
      spectrum.condition = Spectrum::Condition::zero;
      return;
    }
    std::optional<Gap> top;
    if (bulk_) {
      top = above_bulk();
      const double edge = top->low().z;
      spectrum.edges = {0, edge};
      spectrum.threshold = std::sqrt(visibility_threshold(edge * edge, mean_square(), bulk_size()));
    } else {
      spectrum.condition = Spectrum::Condition::no_bulk;
      spectrum.threshold = 100 * floor_;
    }
    if (options_.theory.extent == Extent::edges) {
      return;
    }
    detail::GradientSignal signal(state(), error_, *law_);
    add_upper_roots(signal, top, spectrum);
    if (bulk_ && options_.theory.extent == Extent::whole) {
      add_gaps(signal, spectrum);
      label_inner_outliers(spectrum);
    }
  }

  [[nodiscard]] DensityPoint density(double value) const {
    detail::require_positive("value", value);
    const double x = value / unit();
    const DensityPoint point =
        bulk().density(solve_complex(bulk(), {x, 1e-9 * x}, bulk().bands().front().centre));
    return {.value = value, .density = point.density / unit(), .slope = point.slope};
  }

  [[nodiscard]] DTransform d_transform(double value) const {
    Gap top = above_bulk();
    detail::require(value > top.low().z * unit() && std::isfinite(value), "value",
                    "must lie above the bulk's edge {}, but is {}", top.low().z * unit(), value);
    const DysonPoint& point = top.at_value(value / unit());
    const Matrix alignment = state().alignment();
    const auto width = static_cast<double>(state().width());
    const Eigen::ArrayXd squares = alignment.colwise().squaredNorm();
    const Vector resolvent = bulk().right_resolvent(point).array() - (1 / point.z);
    const Matrix components = bulk_system_.right.leftCols(resolvent.size()).transpose() * alignment;
    const Eigen::ArrayXd right =
        (1 / point.z) +
        (components.cwiseAbs2().transpose() * resolvent).array() / squares.max(1e-300);
    const Vector diagonal = squares.matrix() / width - state().teacher().strengths();
    const auto energy =
        detail::SelfEnergy<double>(law_->nodes(), law_->tilted(diagonal), point.g).value();
    return {.strength = 2 * unit() / width * squares.sqrt() * energy.col(1).abs(),
            .transform = right / (point.z - energy.col(0)) / (unit() * unit()),
            .noise = 4 / (width * width) * squares * energy.col(2) * right};
  }

private:
  [[nodiscard]] const FrameState& state() const { return scaled_.state; }
  [[nodiscard]] Index bulk_size() const { return state().factor().rows() - state().modes(); }
  [[nodiscard]] Index bulk_rows() const { return state().dim() - state().modes(); }

  [[nodiscard]] detail::GradientBulk bulk_of(const Vector& values) const {
    return {*law_, values, std::max<Index>(1, bulk_rows()), state().width(), samples_};
  }

  [[nodiscard]] const detail::GradientBulk& bulk() const {
    detail::require(bulk_.has_value(), "state", "its gradient has no bulk");
    return *bulk_;
  }

  [[nodiscard]] double mean_square() const {
    double sum = 0;
    for (const detail::Band& band : bulk().bands()) {
      sum += band.centre * band.centre;
    }
    return sum / static_cast<double>(bulk_size());
  }

  [[nodiscard]] Gap above_bulk() const {
    const Spectrum* nearby = options_.theory.nearby;
    const double centre = bulk().bands().front().centre;
    const double hint = nearby != nullptr ? 1.05 * nearby->threshold / unit() : 0;
    return Gap::outside(bulk(), 1, 0, hint > centre && hint < 10 * centre ? hint : 1.5 * centre);
  }

  /// Without a bulk only the rows that the weights miss are left, and g11 = (d - k) / (n z).
  [[nodiscard]] DysonPoint without_bulk(double z) const {
    const double ratio = static_cast<double>(bulk_rows()) / static_cast<double>(samples_);
    return {.z = z,
            .g = Matrix{{ratio / z, 0}, {0, 0}},
            .dz = -1,
            .dg = Matrix{{ratio / (z * z), 0}, {0, 0}}};
  }

  static void add_roots(detail::GradientSignal& signal, double low, double high,
                        Spectrum& spectrum) {
    for (const Root& root : find_roots(signal, low, high)) {
      spectrum.outliers.push_back(to_outlier(root.value, root.vector));
    }
  }

  void add_upper_roots(detail::GradientSignal& signal, std::optional<Gap>& top,
                       Spectrum& spectrum) const {
    // Positions are -t, or without a bulk log z.
    signal.follow([&](double position) {
      return top ? top->at(-position) : without_bulk(std::exp(position));
    });
    const DysonPoint first =
        top ? top->at_value(spectrum.threshold) : without_bulk(spectrum.threshold);
    if (options_.theory.extent != Extent::margins) {
      const double low = top ? -first.t : std::log(spectrum.threshold);
      double high = top ? -top->high().t : low;
      while (signal.count(high).total() > 0) {
        high = top ? -top->widen().t : high + 1;
      }
      add_roots(signal, low, high, spectrum);
    }
    const auto [values, overlaps] = signal.dilation(first);
    label_outliers(values, label_mass(overlaps), spectrum);
  }

  void add_gaps(detail::GradientSignal& signal, Spectrum& spectrum) const {
    const double edge = spectrum.edges.back();
    // Under the last band lies the gap that ends at zero.
    std::vector<detail::Band> bands = bulk().bands();
    bands.push_back({0, -0.99 * bands.back().spread});
    const double floor = std::max(floor_, 1e-6 * bands[bands.size() - 2].centre) / 2;
    spectrum.edges = {edge};
    for (Gap& gap : inner_gaps(bulk(), bands, floor, edge, floor)) {
      signal.follow([&](double position) { return gap.at(-position); });
      add_roots(signal, -gap.low().t, -gap.high().t, spectrum);
      spectrum.edges.push_back(gap.high().z);
      if (gap.low().z >= floor && gap.low().sheet.bands_above < std::ssize(bulk().bands())) {
        spectrum.edges.push_back(gap.low().z);
      }
    }
    if (spectrum.edges.size() % 2 == 1) {
      spectrum.edges.push_back(0);
    }
    std::ranges::reverse(spectrum.edges);
    if (const Index points = options_.theory.density_points; points > 0) {
      spectrum.density = sample_density(bulk(), spectrum.edges, points,
                                        [&](const auto& point) { return bulk().density(point); });
    }
  }

  const GradientOptions& options_;
  Index samples_;
  detail::ScaledState scaled_;
  detail::Eigenpairs error_;
  std::optional<detail::ResidualLaw> law_; ///< absent if the gradient vanishes
  detail::ThinSvd bulk_system_;
  std::optional<detail::GradientBulk> bulk_;
  double floor_ = 0; ///< the singular value that goes with that share
};

} // namespace

Result<Spectrum> gradient_spectrum(const FrameState& state, const GradientOptions& options) {
  Problem problem(state, options);
  return detail::predicted(MatrixKind::gradient, problem.unit(),
                           [&](Spectrum& spectrum) { problem.predict(spectrum); });
}

DensityPoint gradient_density(const FrameState& state, double value,
                              const GradientOptions& options) {
  return Problem(state, options).density(value);
}

DTransform gradient_d_transform(const FrameState& state, double value,
                                const GradientOptions& options) {
  return Problem(state, options).d_transform(value);
}

Spectrum sampled_gradient_spectrum(const FrameState& state, const MatrixRef& gradient,
                                   const Spectrum& theory) {
  const Index modes = state.modes();
  detail::require(gradient.rows() >= modes && gradient.cols() == state.width(), "gradient",
                  "must have {} columns and at least {} rows, but is {} x {}", state.width(), modes,
                  gradient.rows(), gradient.cols());
  const detail::ThinSvd svd = detail::thin_svd(gradient);
  Matrix alignments = state.alignment();
  for (auto column : alignments.colwise()) {
    column.stableNormalize();
  }
  Matrix overlaps(2 * modes, svd.values.size());
  overlaps << svd.left.topRows(modes), alignments.transpose() * svd.right;

  Spectrum spectrum{.matrix = MatrixKind::gradient,
                    .condition = theory.condition,
                    .caveat = theory.caveat,
                    .edges = theory.edges,
                    .threshold = theory.threshold,
                    .margins = Vector::Constant(modes, -1),
                    .eigenvalues = svd.values};
  if (theory.condition == Spectrum::Condition::zero) {
    return spectrum;
  }
  for (Index j = 0; j < svd.values.size(); ++j) {
    if (detail::is_outside_bulk(svd.values[j], theory)) {
      spectrum.outliers.push_back(to_outlier(svd.values[j], overlaps.col(j)));
    }
  }
  label_outliers(svd.values, label_mass(overlaps), spectrum);
  label_inner_outliers(spectrum);
  return spectrum;
}

} // namespace bbpflow
