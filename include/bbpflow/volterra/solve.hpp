#pragma once

#include "bbpflow/core/indicator.hpp"
#include "bbpflow/model/frame_state.hpp"
#include "bbpflow/volterra/front.hpp"
#include "bbpflow/volterra/problem.hpp"

#include <optional>
#include <vector>

namespace bbpflow {

enum class Clock {
  steps,
  time, ///< t, with dt = eta d(steps)
  tau   ///< with d(tau) = q^((a - 1)/2) dt; only for a constant control
};

struct VolterraOptions {
  Policy policy;                            ///< a constant, or a schedule as in (6.10)
  Clock clock = Clock::steps;               ///< in which the reports are asked for
  double tolerance = 1e-7;                  ///< on each step's relative error in the risk
  Precision precision = Precision::float64; ///< or extended, for reference runs
};

/// What the mode equations of a model take to be small, at its largest so far.
struct VolterraValidity {
  double aspect = 0;   ///< k/d
  double distance = 0; ///< chi_i / mu_i
  double excess = 0; ///< of the risk over q, relatively: (sum_i chi_i^2 + (sum_i chi_i)^2 / 2) / q
  double contraction = 0; ///< the share of a chi_i that one step removes
  double share = 0;       ///< w_i chi_i / q
  double signal = 0;      ///< a mode's squared mean gradient over its noise: B/d times its share
  /// The last two add to a mode's gradient what (4.1) drops. This is the relative change in the
  /// risk on putting it back to first order, at the reports, so it estimates how far low they lie.
  double bias = 0;

  [[nodiscard]] std::vector<Indicator> indicators() const;
};

struct VolterraPoint {
  double step = 0;
  double time = 0;
  double tau = 0;
  double risk = 0;
  /// Of the solver, in the risk, estimated from a solution at thirty times the tolerance.
  double error = 0;
  std::optional<VolterraValidity> validity; ///< absent with coefficients of your own
};

/// The modes at one point.
class VolterraState {
public:
  /// For the library's solvers.
  VolterraState(VolterraProblem problem, Vector survival, Vector response)
      : problem_(std::move(problem)), survival_(std::move(survival)),
        response_(std::move(response)) {}

  /// chi_i.
  [[nodiscard]] Vector scales() const;
  /// The share of each chi_i(0) that is left, which is exp(-2 delta_i tau) at a constant a.
  [[nodiscard]] Vector survival() const;
  /// Of a model with d >= 2k. Any spectrum can be read from it.
  [[nodiscard]] FrameState frame() const;
  /// The fit to the modes that have lost from 10 % to 99 % of chi_i(0), if a model has three.
  [[nodiscard]] std::optional<Front> front() const;

private:
  VolterraProblem problem_;
  Vector survival_;
  Vector response_;
};

struct VolterraCurve {
  std::vector<VolterraPoint> points;
  std::optional<VolterraState> last;
  Index evaluations = 0; ///< of the mode equations

  /// Over all points.
  [[nodiscard]] double relative_error() const;
  /// Those of the last point; none with coefficients of your own.
  [[nodiscard]] std::vector<Indicator> indicators() const;
};

struct VolterraObservers {
  std::function<void(const VolterraPoint& point, const VolterraState& state)> state;
  std::function<void(double fraction)> progress;
};

/// The solution at increasing `reports`. Beyond the stability limit its status is `diverged`.
Result<VolterraCurve> solve_volterra(const VolterraProblem& problem,
                                     const std::vector<double>& reports,
                                     const VolterraOptions& options = {},
                                     const VolterraObservers& observers = {});

} // namespace bbpflow
