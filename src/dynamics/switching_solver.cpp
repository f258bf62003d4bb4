#include "dynamics/switching_solver.hpp"

#include "dynamics/chebyshev_stepper.hpp"

#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>

#include <limits>

namespace bbpflow::detail {
namespace {

constexpr Index shortest_review_interval = 8;
constexpr Index evaluations_per_estimate = 24;
constexpr double radius_margin = 1.1; ///< power iteration approaches the radius from below
constexpr double most_stages = 2000;
// In units of 1 / spectral radius: Dormand-Prince is stable up to a step of 3.3, and the
// Chebyshev method is worth its lower order from a step of about 3.
constexpr double stability_bound_step = 2.5;
constexpr double worthwhile_chebyshev_step = 3;

template <class State>
auto norm(const State& x) {
  using Column = Eigen::VectorX<typename State::value_type>;
  return Eigen::Map<const Column>(x.data(), std::ssize(x)).norm();
}

} // namespace

template <class Scalar>
struct SwitchingSolver<Scalar>::Steppers {
  odeint::runge_kutta_dopri5<State, Scalar> dormand_prince;
  ChebyshevStepper<State> chebyshev;
};

template <class Scalar>
SwitchingSolver<Scalar>::SwitchingSolver(OdeSystem<Scalar>& system, const State& start)
    : system_(system), steppers_(std::make_unique<Steppers>()), now_{0, start, State(start.size())},
      before_(now_), trial_(now_), error_(start.size()), stiff_direction_(start.size()),
      steps_to_review_(shortest_review_interval), review_interval_(shortest_review_interval) {}

template <class Scalar>
SwitchingSolver<Scalar>::~SwitchingSolver() = default;

template <class Scalar>
void SwitchingSolver<Scalar>::evaluate(const State& x, State& slope, Scalar time) {
  ++work_.evaluations;
  system_.slope(x, slope, time);
}

template <class Scalar>
bool SwitchingSolver<Scalar>::advance(Scalar end) {
  if (!has_slope_) {
    evaluate(now_.x, now_.slope, now_.time);
    has_slope_ = true;
  }
  if (step_ == 0) {
    step_ = std::min(end, Scalar{1e-3} * norm(now_.x) / norm(now_.slope));
  }
  choose_method();

  for (bool first_try = true;; first_try = false) {
    if (stiff_) {
      const Scalar longest = ChebyshevStepper<State>::reach * most_stages * most_stages / radius_;
      step_ = std::min(step_, longest);
    }
    if (!(step_ > 8 * std::numeric_limits<double>::epsilon() * now_.time)) {
      return false;
    }
    const bool reaches_end = step_ >= end - now_.time;
    const Scalar step = reaches_end ? end - now_.time : step_;
    const Scalar error = attempt(step);
    const Scalar change =
        std::isfinite(error) ? Scalar{0.85} * std::pow(error, Scalar{-1} / (stiff_ ? 3 : 5)) : 0;
    if (error <= 1) {
      const Scalar proposal = step * std::min<Scalar>(change, first_try ? 5 : 1);
      step_ = reaches_end ? std::max(step_, proposal) : proposal;
      trial_.time = reaches_end ? end : now_.time + step;
      std::swap(before_, now_);
      std::swap(now_, trial_);
      ++work_.steps;
      work_.stiff_steps += stiff_ ? 1 : 0;
      return true;
    }
    ++work_.rejected_steps;
    step_ = step * std::max(change, Scalar{0.2});
    if (stiff_) {
      estimate_radius();
    }
  }
}

template <class Scalar>
Scalar SwitchingSolver<Scalar>::attempt(Scalar step) {
  const auto system = [this](const State& x, State& slope, Scalar t) { evaluate(x, slope, t); };
  const auto step_with = [&](auto& stepper) {
    stepper.do_step(system, now_.x, now_.slope, now_.time, trial_.x, trial_.slope, step, error_);
  };
  if (stiff_) {
    steppers_->chebyshev.set_spectral_radius(radius_);
    step_with(steppers_->chebyshev);
  } else {
    step_with(steppers_->dormand_prince);
  }
  return system_.error_norm(now_.x, error_);
}

template <class Scalar>
void SwitchingSolver<Scalar>::choose_method() {
  ++steps_with_method_;
  if (stiff_) {
    if (work_.evaluations - evaluations_at_estimate_ >= evaluations_per_estimate) {
      estimate_radius();
    }
    if (steps_with_method_ > shortest_review_interval &&
        step_ * radius_ < worthwhile_chebyshev_step) {
      // A stay that ends at once was a wasted trial: wait longer before the next.
      const bool wasted = steps_with_method_ <= 2 * shortest_review_interval;
      review_interval_ =
          wasted ? std::min<Index>(2 * review_interval_, 128) : shortest_review_interval;
      steps_to_review_ = review_interval_;
      step_ = std::min<Scalar>(step_, stability_bound_step / radius_);
      stiff_ = false;
    }
  } else if (--steps_to_review_ <= 0) {
    estimate_radius();
    steps_to_review_ = shortest_review_interval;
    steps_with_method_ = 0;
    stiff_ = step_ * radius_ > stability_bound_step;
  }
}

// Power iteration on finite differences. It starts from the last direction plus the last error
// estimate, which is rich in any mode that has newly turned stiff.
template <class Scalar>
void SwitchingSolver<Scalar>::estimate_radius() {
  State& direction = stiff_direction_;
  const Scalar error_size = norm(error_);
  if (error_size > 0 && std::isfinite(error_size)) {
    for (std::size_t i = 0; i < direction.size(); ++i) {
      direction[i] += error_[i] / (4 * error_size);
    }
  }
  const Scalar probe = Scalar{1e-10} * norm(now_.x);
  Scalar estimate = radius_ / radius_margin;
  for (int iteration = 0; iteration < 20; ++iteration) {
    const Scalar length = norm(direction);
    if (length == 0) {
      return;
    }
    for (std::size_t i = 0; i < direction.size(); ++i) {
      trial_.x[i] = now_.x[i] + (probe / length * direction[i]);
    }
    evaluate(trial_.x, direction, now_.time);
    for (std::size_t i = 0; i < direction.size(); ++i) {
      direction[i] -= now_.slope[i];
    }
    const Scalar change = norm(direction);
    for (Scalar& entry : direction) {
      entry = change > 0 ? entry / change : 0;
    }
    const Scalar previous = std::exchange(estimate, change / probe);
    if (std::abs(estimate - previous) <= estimate / 50) {
      break;
    }
  }
  radius_ = radius_margin * estimate;
  evaluations_at_estimate_ = work_.evaluations;
}

template <class Scalar>
AlignedVector<Scalar> SwitchingSolver<Scalar>::state_at(Scalar time) const {
  State x = now_.x;
  const auto interpolate_with = [&](const auto& stepper) {
    stepper.calc_state(time, x, before_.x, before_.slope, before_.time, now_.x, now_.slope,
                       now_.time);
  };
  if (time < now_.time) {
    if (stiff_) {
      interpolate_with(steppers_->chebyshev);
    } else {
      interpolate_with(steppers_->dormand_prince);
    }
  }
  return x;
}

template class SwitchingSolver<double>;
template class SwitchingSolver<long double>;

} // namespace bbpflow::detail
