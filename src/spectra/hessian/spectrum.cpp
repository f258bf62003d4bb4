#include "bbpflow/spectra/hessian.hpp"
#include "bbpflow/spectra/labels.hpp"
#include "model/shape.hpp"
#include "spectra/hessian/signal.hpp"
#include "spectra/prediction.hpp"

#include <numbers>

namespace bbpflow {
namespace {

using detail::Gap;
using detail::HessianBulk;
using detail::HessianSignal;
using Extent = TheoryOptions::Extent;

void validate(const Quadrature& rule, Index size) {
  detail::require(rule.nodes.rows() == size && rule.nodes.cols() == rule.weights.size() &&
                      rule.weights.size() > 0,
                  "quadrature", "needs a weight for each node, and {} coordinates in each", size);
  detail::require_finite("quadrature", rule.nodes);
  detail::require(
      (rule.weights.array() >= 0).all() && std::abs(rule.weights.sum() - 1) < 1e-6 && rule.clip > 0,
      "quadrature", "needs a positive clip, and weights that are not negative and sum to one");
}

/// The theory at one state, in scaled units.
class Problem {
public:
  Problem(const FrameState& state, const HessianOptions& options)
      : options_(options), samples_(detail::checked_samples(state, options.theory)), scaled_(state),
        frame_(scaled_.state.teacher(), scaled_.state.factor()),
        outside_dim_(state.dim() - frame_.size()) {
    detail::require_between("nodes", options.nodes, 64, 1 << 24);
    detail::require_between("outermost", options.outermost.value_or(0), 0, 1'000'000);
    const Index count = std::max(3 * options.nodes, options.theory.inputs ? samples_ : 0);
    detail::require_memory(
        detail::matrix_bytes(count, (4 * frame_.size()) + (16 * frame_.width()) + 200),
        "reduce the width, the modes or the nodes");
    if (options.quadrature) {
      validate(*options.quadrature, frame_.size());
    }
  }

  [[nodiscard]] double unit() const { return scaled_.unit; }

  void predict(Spectrum& spectrum) {
    spectrum.caveat = theory_caveat(MatrixKind::hessian, scaled_.state, samples_);
    if (outside_dim_ == 0) {
      predict_without_bulk(spectrum);
      return;
    }
    const Index outermost = outermost_roots();
    const HessianBulk whole = bulk(0);
    HessianSignal signal(frame_, whole.law(), outside_dim_);
    for (const int side : {-1, 1}) {
      if (is_quenched()) {
        const HessianBulk own = bulk(side);
        HessianSignal own_signal(frame_, own.law(), outside_dim_);
        add_side(own, own_signal, side, outermost, spectrum);
      } else {
        add_side(whole, signal, side, outermost, spectrum);
      }
    }
    spectrum.mass_at_zero = mass_at_zero();
    if (options_.theory.extent != Extent::edges && outermost == 0) {
      detail::set_contact_margins(frame_.directions.cols(), spectrum);
    }
    if (options_.theory.extent == Extent::whole) {
      add_inside(whole, outermost == 0 ? &signal : nullptr, spectrum);
    }
  }

  [[nodiscard]] std::complex<double> stieltjes(std::complex<double> z) const {
    detail::require(z.imag() > 0 && std::isfinite(std::abs(z)), "z",
                    "must be finite with a positive imaginary part, but is {} + {}i", z.real(),
                    z.imag());
    detail::require(outside_dim_ > 0, "state", "its Hessian has no bulk");
    const HessianBulk whole = bulk(0);
    return whole.stieltjes(solve_complex(whole, z / unit(), whole.size_of(0))) / unit();
  }

private:
  [[nodiscard]] bool is_quenched() const { return options_.theory.inputs && !options_.quadrature; }
  [[nodiscard]] double alpha() const {
    return static_cast<double>(samples_) / static_cast<double>(outside_dim_);
  }

  [[nodiscard]] Index outermost_roots() const {
    const bool wants_all = frame_.weights.size() <= 200 || options_.theory.extent != Extent::whole;
    return options_.outermost.value_or(wants_all ? 0 : 1);
  }

  /// With the spikes of one side set apart, if the law is quenched; side 0 keeps them all.
  [[nodiscard]] HessianBulk bulk(int side) const {
    if (const auto& rule = options_.quadrature) {
      return {frame_,
              {.nodes = {frame_, rule->nodes.transpose(), rule->weights, rule->clip / unit()},
               .accuracy = detail::finest_accuracy},
              alpha()};
    }
    if (!is_quenched()) {
      return {frame_, annealed_law(frame_, samples_, options_.nodes), alpha()};
    }
    const Matrix xi = options_.theory.inputs->transpose() * frame_.basis;
    const Vector equal = Vector::Constant(samples_, 1 / static_cast<double>(samples_));
    return {frame_,
            side == 0 ? detail::HessianLaw{{frame_, xi, equal}}
                      : quenched_law(frame_, xi, outside_dim_, side),
            alpha()};
  }

  /// Each input adds the rank of its A: P, or one where the residual vanishes.
  [[nodiscard]] double mass_at_zero() const {
    const auto width = static_cast<double>(frame_.width());
    const bool has_residual = frame_.error.lpNorm<Eigen::Infinity>() > 1e-12;
    return 1 - (has_residual ? std::min(alpha(), 1.0)
                             : std::min(alpha(), static_cast<double>(frame_.parallel)) / width);
  }

  /// The frame is the whole space, so all that is left is the population's Hessian.
  void predict_without_bulk(Spectrum& spectrum) const {
    spectrum.condition = Spectrum::Condition::no_bulk;
    spectrum.lower_threshold = 0;
    detail::require_memory(8 * detail::matrix_bytes(frame_.weights.size(), frame_.weights.size()),
                           "reduce the width");
    const auto [values, vectors] = detail::symmetric_eigenpairs(frame_.population());
    for (Index j = 0; j < values.size(); ++j) {
      spectrum.outliers.push_back(frame_.outlier(
          values[j], vectors.col(j).reshaped(frame_.size(), frame_.width()).eval(), 0));
    }
    detail::set_contact_margins(frame_.directions.cols(), spectrum);
  }

  static void add_roots(HessianSignal& signal, const Gap& gap, Spectrum& spectrum) {
    for (const Root& root : find_roots(signal, -gap.low().t, -gap.high().t)) {
      spectrum.outliers.push_back(signal.outlier(root));
    }
  }

  void add_side(const HessianBulk& bulk, HessianSignal& signal, int side, Index outermost,
                Spectrum& spectrum) const {
    const Spectrum* nearby = options_.theory.nearby;
    std::optional<double> hint;
    if (nearby != nullptr && !nearby->edges.empty()) {
      hint = (side > 0 ? nearby->edges.back() : nearby->edges.front()) / unit();
    }
    Gap gap = bulk.outside(side, hint);
    const detail::DysonPoint& edge = side > 0 ? gap.low() : gap.high();
    spectrum.edges.push_back(edge.z);
    const detail::Band band = side > 0 ? bulk.bands().front() : bulk.bands().back();
    // An atom has no buffer, and must not pass its own edge by rounding.
    const double threshold =
        visibility_threshold(edge.z, band.centre, outside_dim_) + (side * 1e-7 * bulk.size_of(0));
    (side > 0 ? spectrum.threshold : spectrum.lower_threshold.emplace()) = threshold;
    if (options_.theory.extent == Extent::edges ||
        (options_.theory.extent == Extent::margins && side > 0)) {
      return;
    }

    signal.follow(gap, side, outermost);
    const auto at_edge = signal.count(-edge.t);
    const Vector margins = side > 0 ? at_edge.excess : Vector(-at_edge.excess.reverse());
    (side > 0 ? spectrum.right_margins : spectrum.left_margins) = margins;
    if (outermost > 0) {
      spectrum.condition = Spectrum::Condition::outermost_only;
    }
    // K falls with z, so no root lies further out than its margin.
    while (side * ((side > 0 ? gap.high() : gap.low()).z - edge.z) <= 1.001 * margins[0]) {
      gap.widen();
    }
    add_roots(signal, gap, spectrum);
  }

  /// The gaps, their roots if there is a signal to solve, and the density.
  void add_inside(const HessianBulk& bulk, HessianSignal* signal, Spectrum& spectrum) const {
    const double low = spectrum.edges.front();
    const double high = spectrum.edges.back();
    std::vector<Gap> gaps;
    if (signal != nullptr) {
      gaps = inner_gaps(bulk, bulk.bands(), low, high, {});
    }
    // With fewer samples than dimensions, a gap may part the bulk from its atom.
    for (const double x : {-0.003 * bulk.size_of(0), 0.003 * bulk.size_of(0)}) {
      const bool is_known = std::ranges::any_of(
          gaps, [&](const Gap& gap) { return gap.low().z < x && x < gap.high().z; });
      if (signal != nullptr && spectrum.mass_at_zero > 0 && low < x && x < high && !is_known) {
        if (auto gap = gap_at(bulk, x, high - low, {})) {
          gaps.push_back(std::move(*gap));
        }
      }
    }
    for (Gap& gap : gaps) {
      if (gap.low().z > low - (1e-6 * (high - low)) &&
          gap.high().z < high + (1e-6 * (high - low))) {
        spectrum.edges.insert(spectrum.edges.end(),
                              {std::max(low, gap.low().z), std::min(high, gap.high().z)});
        signal->follow(gap);
        add_roots(*signal, gap, spectrum);
      }
    }
    std::ranges::sort(spectrum.edges);
    if (const Index points = options_.theory.density_points; points > 0) {
      spectrum.density =
          sample_density(bulk, spectrum.edges, points, [&](const detail::ComplexPoint& point) {
            const double atom = spectrum.mass_at_zero * std::imag(-1.0 / point.z);
            return DensityPoint{point.z.real(), std::max(0.0, bulk.stieltjes(point).imag() - atom) /
                                                    std::numbers::pi};
          });
    }
    add_atoms(bulk, spectrum);
  }

  /// The mass at zero, and that of bands too narrow for a density.
  static void add_atoms(const HessianBulk& bulk, Spectrum& spectrum) {
    const auto add = [&](double place, double mass) {
      for (DensityPoint& point : spectrum.density) {
        point.cumulative += point.value > place ? mass : 0;
      }
    };
    add(0, spectrum.mass_at_zero);
    const double near = 1e-6 * bulk.size_of(0);
    for (std::size_t i = 0; i < spectrum.edges.size(); i += 2) {
      const double place = spectrum.edges[i];
      const bool at_zero = std::abs(place) < near;
      if (is_atom(bulk, place, spectrum.edges[i + 1]) && (!at_zero || spectrum.mass_at_zero == 0)) {
        const auto count = std::ranges::count_if(
            bulk.bands(), [&](detail::Band band) { return std::abs(band.centre - place) < near; });
        const double mass = static_cast<double>(count) / static_cast<double>(bulk.bands().size());
        add(place, mass);
        spectrum.mass_at_zero += at_zero ? mass : 0;
      }
    }
  }

  const HessianOptions& options_;
  Index samples_;
  detail::ScaledState scaled_;
  detail::HessianFrame frame_;
  Index outside_dim_;
};

} // namespace

Result<Spectrum> hessian_spectrum(const FrameState& state, const HessianOptions& options) {
  Problem problem(state, options);
  return detail::predicted(MatrixKind::hessian, problem.unit(),
                           [&](Spectrum& spectrum) { problem.predict(spectrum); });
}

std::complex<double> hessian_stieltjes(const FrameState& state, std::complex<double> z,
                                       const HessianOptions& options) {
  return Problem(state, options).stieltjes(z);
}

Spectrum sampled_hessian_spectrum(const Student& student, const HessianEigenpairs& pairs,
                                  const Spectrum& theory) {
  const FrameState& state = student.state;
  detail::require(theory.lower_threshold.has_value(), "theory", "must be that of a Hessian");
  detail::require(pairs.vectors.rows() == state.dim() * state.width() &&
                      pairs.vectors.cols() == pairs.values.size(),
                  "vectors", "must have d P rows, and a column for each value");
  const detail::HessianFrame frame(state.teacher(), student.weights);
  Spectrum spectrum{.matrix = MatrixKind::hessian,
                    .caveat = theory.caveat,
                    .edges = theory.edges,
                    .threshold = theory.threshold,
                    .lower_threshold = theory.lower_threshold};
  for (Index j = 0; j < pairs.values.size(); ++j) {
    if (detail::is_outside_bulk(pairs.values[j], theory)) {
      const Matrix v =
          frame.basis.transpose() *
          pairs.vectors.col(j).reshaped(state.dim(), state.width()).topRows(frame.basis.rows());
      const bool may_spike = pairs.mass_on_one_input && v.squaredNorm() < 0.9;
      spectrum.outliers.push_back(frame.outlier(
          pairs.values[j], v, may_spike ? pairs.mass_on_one_input(pairs.vectors.col(j)) : 0));
    }
  }
  if (pairs.values.size() == pairs.vectors.rows()) {
    spectrum.eigenvalues = pairs.values;
  }
  detail::set_contact_margins(state.modes(), spectrum);
  return spectrum;
}

} // namespace bbpflow
