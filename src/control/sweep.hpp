#pragma once

#include "control/dynamics.hpp"

namespace bbpflow::detail {

/// A theory's steps, seen from the knots of a schedule.
class Sweep {
public:
  /// The problem must outlive it.
  Sweep(const ControlProblem& problem, std::vector<double> knots, const SweepOptions& options);

  [[nodiscard]] Index knots() const { return std::ssize(knots_); }
  [[nodiscard]] Schedule schedule(const Vector& exponents) const;

  /// The cost of the schedule with these exponents.
  double forward(const Vector& exponents);
  /// Its gradient, for the last forward().
  Vector backward();
  /// Along the last forward(). Its price has the shape of one step's, tilted to the gradient's
  /// slope so that it stands for all the knot's steps.
  [[nodiscard]] Situation situation(Index knot);
  /// The share of the horizon that a knot stands for.
  [[nodiscard]] double share(Index knot) const;

  /// A first guess: the rule at each knot as the path gets there. Nothing if it asks for a price.
  std::optional<Vector> forward_under(const Rule& rule);

private:
  const ControlProblem& problem_;
  std::vector<double> knots_;
  std::unique_ptr<Dynamics> dynamics_;
  std::vector<Index> knot_steps_; ///< the step that begins nearest each knot
  std::vector<Index> step_knots_; ///< the knot before each step's sample time
  Vector step_shares_;            ///< and how far that lies towards the next
  Vector gradient_;               ///< empty until backward() follows the last forward()
  Vector step_gradient_;
};

struct Search {
  Vector exponents;
  Index sweeps = 0;
  Status status;
};

// Each goes on from `search`.

/// A quasi-Newton descent within [0, 1].
void minimize_cost(Sweep& sweep, const Cost& cost, const SweepOptions& options, Search& search);
/// A damped iteration towards exponents that the rule returns unchanged.
void settle_rule(Sweep& sweep, const Rule& rule, const SweepOptions& options, Search& search);

} // namespace bbpflow::detail
