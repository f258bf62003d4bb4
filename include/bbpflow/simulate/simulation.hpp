#pragma once

#include "bbpflow/core/statistics.hpp"
#include "bbpflow/model/start.hpp"
#include "bbpflow/simulate/replica.hpp"

#include <functional>
#include <vector>

namespace bbpflow {

/// Means over all replicas at one step.
struct CurvePoint {
  Index step = 0;
  double time = 0;
  Estimate risk;
  std::vector<Estimate> overlaps;
};

struct LearningCurve {
  /// If a replica diverges, only the points before that.
  std::vector<CurvePoint> points;
  Engine engine = Engine::automatic;
};

struct SimulationObservers {
  /// Called at each requested step, from several threads at once.
  std::function<void(Index replica, Index step, double time, const FrameState& state)> state;
  std::function<void(double fraction)> progress;
};

/// Trains the replicas, and averages them at increasing `steps`.
Result<LearningCurve> simulate(const Start& start, const std::vector<Index>& steps,
                               const SimulationOptions& options = {},
                               const SimulationObservers& observers = {});

} // namespace bbpflow
