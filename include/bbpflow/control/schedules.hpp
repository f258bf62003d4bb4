// Schedules a(t), by forward-backward sweeps. The price (6.6) comes from the costate of the final
// cost.
#pragma once

#include "bbpflow/control/cost.hpp"
#include "bbpflow/control/rules.hpp"

namespace bbpflow {

struct SweepOptions {
  /// The schedule is linear between so many times, at which alone rules and J are evaluated.
  Index knots = 33;
  /// The Volterra equation's sweep takes this many steps between knots, or more until its cost is
  /// right.
  Index substeps = 8;
  Index most_sweeps = 100;
  DenoiserOptions denoiser;
  std::function<void(double fraction)> progress;
};

/// From zero to the horizon. They crowd towards both ends, the more so the longer it is.
[[nodiscard]] std::vector<double> knot_times(const ControlProblem& problem, Index knots);

struct ControlSolution {
  Schedule schedule;
  Prediction prediction;
  FixedControl fixed; ///< the best constant exponent at the same step size
  Index sweeps = 0;   ///< zero if there is no prediction
};

/// Descends from the best constant exponent to a local minimum of the cost. If the sweeps do not
/// converge, the status is `unresolved` and the partial result is their last.
Result<ControlSolution> optimal_schedule(const ControlProblem& problem,
                                         const SweepOptions& options = {});

/// The schedule that the rule chooses along that schedule's own path and costate.
Result<ControlSolution> follow_rule(const ControlProblem& problem, const Rule& rule,
                                    const SweepOptions& options = {});

/// One of those by its name on the command line, such as "optimal" or "boltzmann".
Result<ControlSolution> schedule_by_name(const ControlProblem& problem, const std::string& rule,
                                         const Energy& energy = {},
                                         const SweepOptions& options = {});

// These take a schedule of exponents alone, from zero to the horizon. Its rows are the knots.

struct Sensitivity {
  double value = 0;
  Vector gradient; ///< in the exponent at each knot
};

/// Of the cost.
Result<Sensitivity> cost_gradient(const ControlProblem& problem, const Schedule& schedule,
                                  const SweepOptions& options = {});

/// Of the flow time at which a mode's margin turns positive, (6.9).
Result<Sensitivity> contact_sensitivity(ControlProblem problem, const Schedule& schedule,
                                        Margin margin, Index mode);

/// Shows `visit` the situation at each knot, with its price.
Status visit_knots(const ControlProblem& problem, const Schedule& schedule,
                   const std::function<void(Index knot, const Situation&)>& visit,
                   const SweepOptions& options = {});

struct EnergyPoint {
  double exponent = 0;
  double signal_scale = 0;
  double bulk_scale = 0;
  double local_cost = 0;
  double price = 0; ///< less that at the schedule's exponent
};

/// What the rules see at one knot.
struct KnotDiagnostics {
  double local_cost = 0;     ///< J at the schedule's exponent
  double local_exponent = 0; ///< where J is least
  AmpProjection projection;
  GibbsLaw gibbs;
  std::vector<EnergyPoint> profile; ///< at 41 exponents
};

Result<std::vector<KnotDiagnostics>> diagnose(const ControlProblem& problem,
                                              const Schedule& schedule, const Energy& energy = {},
                                              const SweepOptions& options = {});

/// The schedule and the best constant exponent, trained on the same batches.
struct Confirmation {
  SimulatedCost scheduled;
  SimulatedCost fixed;
};

Result<Confirmation> confirm(const ControlProblem& problem, const ControlSolution& solution,
                             SimulationOptions training = {},
                             const std::function<void(double)>& progress = {});

} // namespace bbpflow
