#include "dynamics/mean_field_map.hpp"
#include "model/noise_equivalent.hpp"
#include "model/shape.hpp"

#include <algorithm>
#include <span>

namespace bbpflow {
namespace {

/// Follows what the map neglects along its path.
class ValidityWatch {
public:
  ValidityWatch(const Teacher& teacher, Index dim, Index width, Index batch)
      : dim_(static_cast<double>(dim)), aspect_(static_cast<double>(width) / dim_),
        inverse_batch_(1 / static_cast<double>(batch)) {
    const std::vector<Index> strongest = teacher.strongest(width);
    half_learned_ = 0.5 * static_cast<double>(width) * teacher.strengths()(std::span(strongest));
    diffusion_.setZero(half_learned_.size());
    risk_per_noise_ = 2 * teacher.strengths().squaredNorm() / teacher.strengths().sum() /
                      static_cast<double>(width);
    // Below this the risk is rounding.
    least_risk_ = 1e-24 * teacher.strengths().squaredNorm();
  }

  /// These two are errors of the filter, which a = 1 does not have.
  void add_exponent(double exponent) {
    validity_.aspect = std::max(validity_.aspect, (1 - exponent) * aspect_);
    validity_.inverse_batch = std::max(validity_.inverse_batch, (1 - exponent) * inverse_batch_);
  }

  void add_risk(double risk) {
    risks_ = {risks_[1], risks_[2], risk};
    if (risks_[0] > least_risk_) {
      const double bend = risks_[0] - (2 * risks_[1]) + risks_[2];
      validity_.oscillation =
          std::max(validity_.oscillation, std::abs(bend) / std::ranges::max(risks_));
    }
  }

  /// Call after add_risk(). A share 1/d of the noise would fall on each teacher direction. The map
  /// also has the noise too small by up to about 12/d, an error that the filter undoes at the rate
  /// at which the noise renews the risk.
  void add_noise(double noise, const Eigen::ArrayXd& alignments, double exponent) {
    if (noise <= 0 || risks_[2] <= least_risk_) {
      return;
    }
    diffusion_ += (alignments < half_learned_).select(noise / dim_ / alignments, 0);
    validity_.diffusion = diffusion_.maxCoeff();
    const double renewal = std::min(1.0, risk_per_noise_ * noise / risks_[2]);
    shortfall_ += renewal * ((12 / dim_) - ((1 - exponent) / 2 * shortfall_));
    validity_.shortfall = std::max(validity_.shortfall, shortfall_);
  }

  [[nodiscard]] const MeanFieldValidity& validity() const { return validity_; }

private:
  double dim_;
  double aspect_;
  double inverse_batch_;
  MeanFieldValidity validity_;
  Eigen::ArrayXd half_learned_;
  Eigen::ArrayXd diffusion_;
  double least_risk_;
  double risk_per_noise_; ///< near the teacher
  double shortfall_ = 0;
  std::array<double, 3> risks_{};
};

template <class State>
Result<MeanFieldPath> follow(const State& start, const std::vector<Index>& steps,
                             const MeanFieldOptions& options, const MeanFieldObservers& observers) {
  detail::require_increasing("steps", steps);
  detail::require_between("steps", steps.back(), 0, detail::most_steps);
  detail::require_batch(options.batch);
  detail::require_between("eps", options.eps, 0, 1e100);
  detail::require_room(start.dim(), start.width(), start.modes());
  detail::require_memory(5 * detail::matrix_bytes(start.modes() + 8, std::ssize(steps)),
                         "ask for fewer steps to be reported");

  const auto map = detail::make_map(start, options);
  ValidityWatch watch(start.teacher(), start.dim(), start.width(), options.batch);
  watch.add_risk(map->risk());
  MeanFieldPath path;
  long double clock = 0;
  Index taken = 0;
  for (const Index step : steps) {
    while (taken < step) {
      const Control control =
          options.policy.at_step(static_cast<double>(clock), [&] { return map->state(); });
      detail::require(!control.filter, "policy",
                      "sets a filter, but the mean field is that of the power");
      const std::optional<double> noise = map->step(control);
      clock += control.eta;
      ++taken;
      if (!noise) {
        return {std::move(path),
                {Status::Code::diverged,
                 fmt::format("the mean field diverged at step {} (t = {:.6g}); reduce eta from {}",
                             taken, static_cast<double>(clock), control.eta)}};
      }
      watch.add_exponent(control.exponent);
      watch.add_risk(map->risk());
      watch.add_noise(*noise, map->alignments(), control.exponent);
      if (observers.progress) {
        observers.progress(static_cast<double>(taken) / static_cast<double>(steps.back()));
      }
    }
    const auto time = static_cast<double>(clock);
    path.points.push_back({step, time, map->risk(), map->overlaps(), watch.validity()});
    if (observers.state) {
      observers.state(step, time, map->state());
    }
  }
  return {std::move(path), {}};
}

} // namespace

// S = c (8 H^T H + (2R - tau^2/2) Y^T Y), where H = (E + tau/4) Y = (P G - tau Y)/4. So G^T G + S
// is a quadratic form in G and Y, and these are its Cholesky factor.
detail::MomentFactors detail::moment_factors(double trace, double risk, Index dim, Index width,
                                             Index batch) {
  const auto count = static_cast<double>(width);
  const double load = 2 * static_cast<double>(dim) / static_cast<double>(batch);
  const double lead = std::sqrt(1 + load);
  const double rest = (4 * risk) - (trace * trace * load / (1 + load));
  return {lead, -load * trace / (count * lead), std::sqrt(load * std::max(rest, 0.0)) / count};
}

std::vector<Indicator> MeanFieldValidity::indicators() const {
  return {{"aspect", "(1 - a) P/d", aspect, 0.15},
          {"inverse_batch", "(1 - a)/B", inverse_batch, 0.02},
          {"oscillation", "the risk's bend from step to step", oscillation, 0.02},
          {"diffusion", "the noise in an overlap before its mode is learned", diffusion, 0.1},
          {"shortfall", "the possible error in log R from a small d", shortfall, 0.1}};
}

Result<MeanFieldPath> solve_mean_field(const FrameState& start, const std::vector<Index>& steps,
                                       const MeanFieldOptions& options,
                                       const MeanFieldObservers& observers) {
  detail::require_workable_size(start);
  return follow(start, steps, options, observers);
}

Result<MeanFieldPath> solve_mean_field(const SeparatedState& start, const std::vector<Index>& steps,
                                       const MeanFieldOptions& options,
                                       const MeanFieldObservers& observers) {
  const double norm = std::hypot(start.aligned().blueNorm(), start.bulk().blueNorm());
  detail::require_workable_size(detail::relative_size(norm, start.teacher(), start.width()));
  return follow(start, steps, options, observers);
}

} // namespace bbpflow
