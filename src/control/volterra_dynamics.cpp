// The mode equations on a fixed grid, by the exponential midpoint rule, which has a short exact
// adjoint. With y_j a node's part of the risk and l the mean of log q at a step's two ends,
//   y' = y exp(-x) + s (1 - exp(-x)) / x,   x = 2 delta h exp(l (a - 1)/2),   s = eta W nu h exp(l
//   a).
#include "control/cost_meter.hpp"
#include "control/dynamics.hpp"
#include "core/chebyshev.hpp"
#include "volterra/mode_system.hpp"

namespace bbpflow::detail {
namespace {

using Array = Eigen::ArrayXd;

/// log(2 delta) above log(nu), as polynomials in a.
class CoefficientTable {
public:
  explicit CoefficientTable(const ModeSystem& system) {
    NodeCoefficients coefficients(system);
    Matrix values(2 * system.modes.nodes().size(), order);
    const Vector angles = chebyshev_angles(order);
    for (Index point = 0; point < order; ++point) {
      const ModeCoefficients& found = coefficients.at((1 + std::cos(angles[point])) / 2, 1);
      values.col(point) << (2 * found.drift).array().log(), found.volatility.array().log();
    }
    table_ = values.lazyProduct(chebyshev_transform(order).transpose());
  }

  /// The values, or their derivatives in a.
  void at(double exponent, bool derivative, Array& out) const {
    const double x = (2 * exponent) - 1;
    // T_n' = n U_(n-1), and both kinds have one recurrence.
    Eigen::Vector<double, order> terms;
    terms[0] = derivative ? 0 : 1;
    terms[1] = derivative ? 1 : x;
    for (Index degree = 2; degree < order; ++degree) {
      terms[degree] = (2 * x * terms[degree - 1]) - terms[degree - 2];
    }
    if (derivative) {
      terms.array() *= Eigen::Array<double, order, 1>::LinSpaced(0, 2 * (order - 1));
    }
    out.resize(table_.rows());
    out.matrix().noalias() = table_ * terms;
  }

private:
  static constexpr Index order = 20;

  Matrix table_;
};

Vector subdivided(const std::vector<double>& knots, Index substeps) {
  Vector times(1 + ((std::ssize(knots) - 1) * substeps));
  for (Index knot = 0; knot + 1 < std::ssize(knots); ++knot) {
    times.segment(knot * substeps, substeps + 1) =
        Vector::LinSpaced(substeps + 1, knots[knot], knots[knot + 1]);
  }
  return times;
}

class VolterraDynamics final : public Dynamics {
public:
  VolterraDynamics(const ControlProblem& problem, const std::vector<double>& knots, Index substeps,
                   double bandwidth)
      : Dynamics(subdivided(knots, substeps)), problem_(problem),
        volterra_(std::get<VolterraProblem>(problem.theory)), system_(volterra_.system()),
        bandwidth_(bandwidth), least_(1e-60 * negligible_risk(problem)),
        nodes_(system_.modes.nodes().size()), table_(system_), survival_(nodes_, steps() + 1),
        response_(nodes_, steps() + 1), costates_(nodes_, steps()), risks_(steps() + 1),
        exponents_(steps()), levels_(steps()) {
    survival_.col(0).setOnes();
    response_.col(0).setZero();
    risks_[0] = system_.start_weights.sum();
  }

  [[nodiscard]] double sample_time(Index step) const override {
    return (times()[step] + times()[step + 1]) / 2;
  }

  double forward(const Chooser& choose) override {
    for (Index step = 0; step < steps(); ++step) {
      exponents_[step] = choose(step);
      if (!advance(step)) {
        return HUGE_VAL;
      }
    }
    return risk_cost(problem_, risks_[steps()]);
  }

  Vector backward() override {
    Vector gradient(steps());
    Array costate = Array::Constant(nodes_, risk_slope(problem_, risks_[steps()]));
    Array slopes;
    for (Index step = steps() - 1; step >= 0; --step) {
      const double exponent = exponents_[step];
      if (vanished(step + 1)) {
        costate.setZero();
        costates_.col(step).setZero();
        gradient[step] = 0;
        continue;
      }
      load(step, exponent);
      evaluate(exponent, levels_[step]);
      const double feedback = (costate * by_level(exponent)).sum() /
                              (2 - (by_level(exponent).sum() / risks_[step + 1]));
      costate += feedback / risks_[step + 1];
      costates_.col(step) = costate;
      table_.at(exponent, true, slopes);
      gradient[step] =
          (costate * (by_rate_ * (slopes.head(nodes_) + levels_[step] / 2) +
                      noise_weights() * inflow_ * (slopes.tail(nodes_) + levels_[step])))
              .sum();
      costate = costate * kept_ + feedback / risks_[step];
    }
    return gradient;
  }

  double price(Index step, double exponent) override {
    load(step, exponent);
    evaluate(exponent, levels_[step]);
    return (costates_.col(step) * (noise_weights() * inflow_ - parts_ * rates_ * mean_kept_)).sum();
  }

  // The gradient's noise has the variances kappa q mu_i, and a mode's signal is B/d times its share
  // of q in that.
  Denoiser denoiser(Index step) override {
    const Array gains = NoiseEquivalent(*system_.noise).gains(0.5, 0);
    const Array masses = system_.modes.nodes().array() * gains.square();
    const Vector values = std::sqrt(system_.model->noise_level() * risks_[step]) / gains;
    return Denoiser::smoothed(
        {{values, masses * parts(step)}, {values, masses * system_.counts.array()}}, bandwidth_);
  }

  Vector outstanding(Index step) override {
    return VolterraState(volterra_, survival_.col(step), response_.col(step))
        .scales()
        .cwiseProduct(problem_.teacher().strengths());
  }

private:
  /// Once the risk is far below what the cost can tell from zero, the state is held.
  [[nodiscard]] bool vanished(Index step) const { return !(risks_[step] > least_); }

  [[nodiscard]] Eigen::ArrayWrapper<const Vector> noise_weights() const {
    return system_.noise_weights.array();
  }
  [[nodiscard]] Array parts(Index step) const {
    return system_.start_weights.array() * survival_.col(step) +
           noise_weights() * response_.col(step);
  }

  void load(Index step, double exponent) {
    table_.at(exponent, false, coefficients_);
    coefficients_ = (times()[step + 1] - times()[step]) * coefficients_.exp();
    parts_ = parts(step);
  }

  void evaluate(double exponent, double level) {
    rates_ = std::exp(level * (exponent - 1) / 2) * coefficients_.head(nodes_);
    kept_ = (-rates_.min(230)).exp();
    mean_kept_ = (rates_ < 1e-3)
                     .select(1 - rates_ * (1.0 / 2 - rates_ * (1.0 / 6 - rates_ / 24)),
                             (1 - kept_) / rates_);
    const auto source = problem_.eta * std::exp(level * exponent) * coefficients_.tail(nodes_);
    inflow_ = source * mean_kept_;
    by_rate_ = noise_weights() * source * (kept_ - mean_kept_) - parts_ * rates_.min(230) * kept_;
  }

  /// dy'/dl.
  [[nodiscard]] Array by_level(double exponent) const {
    return (exponent - 1) / 2 * by_rate_ + exponent * noise_weights() * inflow_;
  }

  /// Solves for l by Newton's method, which falls back on plain iteration where that is safer.
  bool advance(Index step) {
    const double exponent = exponents_[step];
    const double start = std::log(risks_[step]);
    double& level = levels_[step] = start;
    if (vanished(step)) {
      survival_.col(step + 1) = survival_.col(step);
      response_.col(step + 1) = response_.col(step);
      risks_[step + 1] = risks_[step];
      return true;
    }
    load(step, exponent);
    level += step > 0 ? std::clamp((start - std::log(risks_[step - 1])) / 2, -1.0, 1.0) : 0;
    for (int iteration = 0; iteration < 200; ++iteration) {
      evaluate(exponent, level);
      const double risk = std::max((parts_ * kept_ + noise_weights() * inflow_).sum(), least_risk);
      const double miss = level - ((start + std::log(risk)) / 2);
      if (std::abs(miss) < 1e-11) {
        survival_.col(step + 1) = survival_.col(step) * kept_;
        survival_.col(step + 1) =
            (survival_.col(step + 1) < 1e-200).select(0, survival_.col(step + 1));
        response_.col(step + 1) = response_.col(step) * kept_ + inflow_;
        risks_[step + 1] = risk;
        return risk < largest_risk;
      }
      const double slope = 1 - (by_level(exponent).sum() / (2 * risk));
      level -= miss / (slope > 0.25 && iteration < 20 ? slope : 1);
    }
    return false;
  }

  const ControlProblem& problem_;
  const VolterraProblem& volterra_;
  const ModeSystem& system_;
  double bandwidth_;
  double least_;
  Index nodes_;
  CoefficientTable table_;

  Eigen::ArrayXXd survival_;
  Eigen::ArrayXXd response_;
  Eigen::ArrayXXd costates_; ///< of y', with its effect through l
  Vector risks_;
  Vector exponents_;
  Vector levels_;

  // Of the step at hand.
  Array coefficients_; ///< 2 delta h above nu h
  Array parts_;        ///< y
  Array rates_;        ///< x
  Array kept_;         ///< exp(-x)
  Array mean_kept_;    ///< (1 - exp(-x)) / x
  Array inflow_;       ///< the noise's term of y', over W
  Array by_rate_;      ///< dy'/dlog x
};

} // namespace

std::unique_ptr<Dynamics> volterra_dynamics(const ControlProblem& problem,
                                            const std::vector<double>& knots, Index substeps,
                                            double bandwidth) {
  return std::make_unique<VolterraDynamics>(problem, knots, substeps, bandwidth);
}

} // namespace bbpflow::detail
