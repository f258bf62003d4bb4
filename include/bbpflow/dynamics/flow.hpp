#pragma once

#include "bbpflow/core/error.hpp"
#include "bbpflow/model/filter.hpp"
#include "bbpflow/model/policy.hpp"

#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace bbpflow {

struct FlowOptions {
  Policy policy;
  Filter filter;
  /// Bound on each step's error in each teacher row of Y, and in L, relative to their sizes.
  double tolerance = 1e-9;
  Precision precision = Precision::float64; ///< or extended, for reference runs
};

/// The eps of a flow whose filter sets none: 1e-3 |G_0|_2, lowered to a hundredth of the weakest
/// mode's gradient scale 4 mu^1.5 / sqrt(P), and raised to 1e-8 of the strongest mode's.
[[nodiscard]] double default_flow_eps(const FrameState& start);

struct FlowWork {
  Index evaluations = 0;
  Index steps = 0;
  Index stiff_steps = 0; ///< those taken by the Chebyshev method
  Index rejected_steps = 0;
};

/// The population flow dW/dt = -filter(G(W)), one adaptive step at a time.
class Flow {
public:
  Flow(const FrameState& start, const FlowOptions& options);
  Flow(Flow&& other) noexcept;
  Flow& operator=(Flow&& other) noexcept;
  ~Flow();

  /// Takes one step, which ends no later than `end`. False if status() says it cannot.
  bool advance(double end);

  [[nodiscard]] double time() const;
  /// The state at any time within the last step.
  [[nodiscard]] FrameState state_at(double time) const;

  [[nodiscard]] const Status& status() const;
  [[nodiscard]] const FlowWork& work() const;
  /// The power filter's eps.
  [[nodiscard]] std::optional<double> eps() const;
  /// From this time on the state is held: its risk is within the tolerance of the least it can
  /// reach, and the end was too far off to integrate to.
  [[nodiscard]] std::optional<double> settled_at() const;

  class Integrator;

private:
  std::unique_ptr<Integrator> integrator_;
};

struct FlowPoint {
  double time = 0;
  double risk = 0;
  Vector overlaps;
};

struct FlowPath {
  std::vector<FlowPoint> points;
  std::optional<double> eps;
  std::optional<double> settled_at;
  FlowWork work;
};

struct FlowObservers {
  std::function<void(double time, const FrameState& state)> state; ///< at each requested time
  std::function<void(double fraction)> progress;
};

/// The flow at increasing `times`.
Result<FlowPath> solve_flow(const FrameState& start, const std::vector<double>& times,
                            const FlowOptions& options = {}, const FlowObservers& observers = {});

/// C(t) under gradient flow (a = 1), in closed form: the solution of the Riccati equation (3.1).
[[nodiscard]] Matrix gradient_flow_capture(const FrameState& start, double time);

} // namespace bbpflow
