#include "volterra/mode_solver.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace bbpflow::detail {
namespace {

constexpr int most_rows = 10;
constexpr int most_tries_to_one_end = 200'000;

int substeps(int row) {
  return row + 2;
}

} // namespace

template <class Scalar>
ModeSolver<Scalar>::ModeSolver(const ModeSystem& system, const Policy& policy,
                               const ModeSolverOptions& options)
    : system_(&system), policy_(&policy), options_(options),
      coefficients_(system, policy.constant_exponent().has_value()),
      nodes_(system.modes.nodes().size()),
      rows_(
          std::clamp(static_cast<int>(4.5 - (0.6 * std::log10(options.tolerance))), 4, most_rows)),
      state_(Array::Zero((2 * nodes_) + 1)), weights_(state_), slope_(state_), rates_(state_),
      tableau_(most_rows) {
  state_.head(nodes_).setOnes();
  weights_ << system.start_weights.cast<Scalar>(), system.noise_weights.cast<Scalar>(), 0;
  risk_ = (weights_ * state_).sum();
}

// A mode with the share s of the risk has its gradient's second moment raised by (2 + B/d) s.
template <class Scalar>
void ModeSolver<Scalar>::load_coefficients(double exponent, const Array& state, Scalar risk) {
  const bool varies = options_.with_own_terms || (system_->model && system_->model->eps > 0);
  if (!varies && exponent == loaded_exponent_) {
    return;
  }
  loaded_exponent_ = exponent;
  const ModeCoefficients& plain = coefficients_.at(exponent, static_cast<double>(risk));
  drift_ = plain.drift.cast<Scalar>();
  volatility_ = plain.volatility.cast<Scalar>();
  if (options_.with_own_terms) {
    const VolterraModel& model = *system_->model;
    const double gain = 2 + (static_cast<double>(model.batch) / static_cast<double>(model.dim));
    const auto raise =
        gain / risk *
        (system_->typical_start.array().cast<Scalar>() * state.head(nodes_) +
         2 * system_->modes.nodes().array().cast<Scalar>() * state.segment(nodes_, nodes_))
            .abs();
    drift_ /= 1 + (1 - exponent) / 2 * raise;
    volatility_ *= 1 + exponent * raise;
  }
}

template <class Scalar>
Scalar ModeSolver<Scalar>::evaluate(double time, const Array& state, Scalar risk) {
  ++evaluations_;
  const Control control = policy_->at(time, {});
  load_coefficients(control.exponent, state, risk);
  const Scalar speed = std::pow(risk, (static_cast<Scalar>(control.exponent) - 1) / 2); // dtau/dt
  const Scalar pace = options_.in_tau ? 1 : speed;
  const Scalar source = control.eta * (risk * speed) * pace;
  slope_.head(nodes_) = -2 * pace * drift_ * state.head(nodes_);
  slope_.segment(nodes_, nodes_) =
      source * volatility_ - 2 * pace * drift_ * state.segment(nodes_, nodes_);
  slope_[2 * nodes_] = options_.in_tau ? 1 / speed : speed;
  return 2 * pace;
}

template <class Scalar>
void ModeSolver<Scalar>::linearize() {
  constexpr Scalar nudge = 1e-6;
  evaluate(time(), state_, risk_ * (1 + nudge));
  coupling_ = slope_;
  const Scalar factor = evaluate(time(), state_, risk_);
  coupling_ = (coupling_ - slope_) / nudge;
  rates_ << factor * drift_, factor * drift_, 0;
}

template <class Scalar>
bool ModeSolver<Scalar>::extrapolate(Scalar length, int row, double latest) {
  const Scalar h = length / static_cast<Scalar>(substeps(row));
  damping_ = h / (1 + h * rates_);
  pull_ = damping_ * coupling_;
  // Sherman and Morrison's denominator, times the risk, by which the coupling is scaled.
  const Scalar stiffness = risk_ - (weights_ * pull_).sum();
  trial_ = state_;
  Scalar risk = risk_;
  for (int substep = 1; substep <= substeps(row); ++substep) {
    evaluate(std::min(latest, static_cast<double>(position_ + (h * substep))), trial_, risk);
    const Scalar change = (weights_ * damping_ * slope_).sum() / stiffness;
    trial_ += damping_ * slope_ + change * pull_;
    risk += change * risk_;
    if (!(stiffness > 0 && risk > 1e-3 * risk_ && risk < 1e3 * risk_)) {
      return false;
    }
  }
  // Aitken and Neville's scheme, for an error in powers of h.
  tableau_[row].swap(trial_);
  for (int older = row - 1; older >= 0; --older) {
    const Scalar weight = static_cast<Scalar>(substeps(older)) / (substeps(row) - substeps(older));
    tableau_[older] = tableau_[older + 1] + weight * (tableau_[older + 1] - tableau_[older]);
  }
  return true;
}

template <class Scalar>
Scalar ModeSolver<Scalar>::error() const {
  const auto difference = tableau_[0] - tableau_[1];
  const Scalar risk = (weights_ * tableau_[0]).sum();
  const Scalar in_clock = std::abs(difference[2 * nodes_] / tableau_[0][2 * nodes_]);
  return risk > 0 ? std::max((weights_ * difference).abs().sum() / risk, in_clock) : HUGE_VAL;
}

template <class Scalar>
void ModeSolver<Scalar>::accept(Scalar length) {
  position_ += length;
  state_ = tableau_[0];
  risk_ = (weights_ * state_).sum();
  // Survivals far below the risk's own would only slow the arithmetic as they underflow.
  const Scalar negligible = 1e-30 * std::min<Scalar>(1, risk_ / weights_.head(nodes_).sum());
  state_.head(nodes_) = (state_.head(nodes_).abs() < negligible).select(0, state_.head(nodes_));
  if (risk_ < least_risk) {
    risk_ = 0;
    state_.head(2 * nodes_).setZero();
  } else if (risk_ > largest_risk) {
    status_ = {Status::Code::diverged,
               fmt::format("the risk passes {} at t = {:.6g}; reduce eta", largest_risk, time())};
  }
}

template <class Scalar>
bool ModeSolver<Scalar>::advance(double end) {
  if (risk_ == 0 && std::isfinite(policy_->next_breakpoint(position())) &&
      !(policy_->constant_exponent() && policy_->schedule()->etas().empty())) {
    status_ = {Status::Code::unresolved,
               fmt::format("the risk falls below {} at t = {:.6g}, and the rest of the schedule "
                           "might raise it again",
                           least_risk, time())};
    return false;
  }
  if (risk_ == 0) { // the clock tau runs at 0^((a - 1)/2)
    const double speed = std::pow(0.0, (policy_->at(time(), {}).exponent - 1) / 2);
    state_[2 * nodes_] += (end - position_) * (options_.in_tau ? 1 / speed : speed);
    position_ = end;
    return true;
  }
  end = std::min(end, policy_->next_breakpoint(position()));
  linearize();
  if (length_ == 0) {
    length_ = 0.1 * risk_ / (weights_ * slope_).abs().sum();
  }
  const double latest = std::nextafter(end, 0.0); // before any jump there
  while (length_ > 1e-300 && ++tries_ < most_tries_to_one_end) {
    const Scalar left = end - position_;
    const Scalar length = std::min(length_, left);
    Scalar factor = 0.25;
    for (int row = 0; row < rows_ && extrapolate(length, row, latest); ++row) {
      if (row < 2) {
        continue;
      }
      const auto ratio = static_cast<double>(error() / options_.tolerance);
      factor = std::clamp(0.85 * std::pow(ratio, -1.0 / (row + 1)), 0.1, 4.0);
      if (ratio <= 1) {
        // An early row leaves room for a longer step at a higher order.
        factor = std::min<Scalar>(factor * (1 + (0.35 * (rows_ - 1 - row))), 8);
        accept(length);
        length_ = std::max(length * factor, length == left ? length_ : 0);
        if (length == left) {
          position_ = end;
          tries_ = 0;
        }
        return status_.ok();
      }
    }
    length_ = length * std::min<Scalar>(factor, 0.7);
  }
  status_ = {Status::Code::stalled,
             fmt::format("the mode equations stall at t = {:.6g}; loosen the tolerance", time())};
  return false;
}

template <class Scalar>
bool ModeSolver<Scalar>::reach(double end) {
  while (status_.ok() && position() < end) {
    advance(end);
  }
  return status_.ok();
}

template <class Scalar>
void ModeSolver<Scalar>::force_step(double length, int order) {
  linearize();
  for (int row = 0; row < order; ++row) {
    if (!extrapolate(length, row, HUGE_VAL)) {
      throw ComputationFailed("a forced step is too long");
    }
  }
  accept(length);
}

template <class Scalar>
double ModeSolver<Scalar>::contraction() {
  if (risk_ == 0) {
    return 0;
  }
  const Control control = policy_->at(time(), {});
  load_coefficients(control.exponent, state_, risk_);
  return 2 * control.eta * std::pow(risk(), (control.exponent - 1) / 2) *
         static_cast<double>(drift_.maxCoeff());
}

template class ModeSolver<double>;
template class ModeSolver<long double>;

} // namespace bbpflow::detail
