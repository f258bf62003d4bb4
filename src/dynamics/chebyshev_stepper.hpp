// The second-order Runge-Kutta-Chebyshev method (Sommeijer, Shampine and Verwer, 1997) as an
// Odeint stepper. With s stages it is stable for real eigenvalues down to about -0.65 s^2 / dt.
#pragma once

#include <boost/numeric/odeint/algebra/default_operations.hpp>
#include <boost/numeric/odeint/algebra/range_algebra.hpp>
#include <boost/numeric/odeint/stepper/base/explicit_error_stepper_fsal_base.hpp>

#include <algorithm>
#include <cmath>

namespace bbpflow::detail {

namespace odeint = boost::numeric::odeint;

template <class State, class Scalar = State::value_type>
class ChebyshevStepper
    : public odeint::explicit_error_stepper_fsal_base<
          ChebyshevStepper<State>, 2, 2, 3, State, Scalar, State, Scalar, odeint::range_algebra,
          odeint::default_operations, odeint::initially_resizer> {
public:
  /// The stability interval is at least this times (stages^2 - 1).
  static constexpr Scalar reach = 0.65;
  static constexpr Scalar damping = 2.0 / 13;

  /// A bound on the magnitude of the Jacobian's eigenvalues over the next step.
  void set_spectral_radius(Scalar radius) { radius_ = radius; }

  [[nodiscard]] int stages(Scalar dt) const {
    return std::max(2, static_cast<int>(std::ceil(std::sqrt(1 + (dt * radius_ / reach)))));
  }

  template <class System>
  void do_step_impl(System system, const State& in, const State& slope_in, Scalar t, State& out,
                    State& slope_out, Scalar dt) {
    const int count = stages(dt);
    const Scalar w0 = 1 + (damping / static_cast<Scalar>(count * count));
    Chebyshev top = first_degree(w0);
    for (Chebyshev below; top.degree < count;) {
      below = std::exchange(top, next_degree(top, below, w0));
    }
    const Scalar w1 = top.slope / top.curvature;

    // Stages are kept as increments on `in`, whose rounding would otherwise grow like s^2.
    Stage older{.weight = 1 / (4 * w0 * w0)};
    Stage old{.polynomial = first_degree(w0), .weight = older.weight, .time = older.weight * w1};
    older_increment_.assign(in.size(), 0);
    increment_.resize(in.size());
    for (std::size_t i = 0; i < in.size(); ++i) {
      increment_[i] = dt * old.time * slope_in[i];
      out[i] = in[i] + increment_[i];
    }
    for (int stage = 2; stage <= count; ++stage) {
      system(out, slope_out, t + (dt * old.time));
      Stage now{.polynomial = next_degree(old.polynomial, older.polynomial, w0)};
      now.weight = now.polynomial.curvature / (now.polynomial.slope * now.polynomial.slope);
      const Scalar mu = 2 * w0 * now.weight / old.weight;
      const Scalar nu = -now.weight / older.weight;
      const Scalar advance = mu * w1 / w0;
      const Scalar correction = advance * ((old.weight * old.polynomial.value) - 1);
      now.time = (mu * old.time) + (nu * older.time) + advance + correction;
      for (std::size_t i = 0; i < in.size(); ++i) {
        older_increment_[i] = (mu * increment_[i]) + (nu * older_increment_[i]) +
                              (dt * advance * slope_out[i]) + (dt * correction * slope_in[i]);
        out[i] = in[i] + older_increment_[i];
      }
      increment_.swap(older_increment_);
      older = std::exchange(old, now);
    }
    system(out, slope_out, t + dt);
  }

  template <class System>
  void do_step_impl(System system, const State& in, const State& slope_in, Scalar t, State& out,
                    State& slope_out, Scalar dt, State& error) {
    do_step_impl(system, in, slope_in, t, out, slope_out, dt);
    for (std::size_t i = 0; i < in.size(); ++i) {
      error[i] = ((2 * dt * (slope_in[i] + slope_out[i])) - (4 * increment_[i])) / 5;
    }
  }

  /// Cubic Hermite interpolation over the last step.
  void calc_state(Scalar t, State& x, const State& before, const State& slope_before,
                  Scalar t_before, const State& after, const State& slope_after,
                  Scalar t_after) const {
    const Scalar dt = t_after - t_before;
    const Scalar s = (t - t_before) / dt;
    for (std::size_t i = 0; i < x.size(); ++i) {
      x[i] = before[i] + (s * s * (3 - (2 * s)) * (after[i] - before[i])) +
             (dt * s * (1 - s) * (((1 - s) * slope_before[i]) - (s * slope_after[i])));
    }
  }

private:
  /// T_j and its first two derivatives at one point; by default T_0.
  struct Chebyshev {
    int degree = 0;
    Scalar value = 1;
    Scalar slope = 0;
    Scalar curvature = 0;
  };
  struct Stage {
    Chebyshev polynomial;
    Scalar weight = 0; ///< b_j = T_j'' / T_j'^2
    Scalar time = 0;   ///< as a share of the step
  };

  static Chebyshev first_degree(Scalar x) { return {1, x, 1, 0}; }
  static Chebyshev next_degree(const Chebyshev& last, const Chebyshev& before, Scalar x) {
    return {last.degree + 1, (2 * x * last.value) - before.value,
            (2 * last.value) + (2 * x * last.slope) - before.slope,
            (4 * last.slope) + (2 * x * last.curvature) - before.curvature};
  }

  Scalar radius_ = 0;
  State increment_;
  State older_increment_;
};

} // namespace bbpflow::detail
