// Training without its fluctuations: each step moves W by the mean of the filtered batch gradient,
// and adds its covariance to the bulk. It is exact as d and B grow at fixed P.
#pragma once

#include "bbpflow/core/error.hpp"
#include "bbpflow/core/indicator.hpp"
#include "bbpflow/model/policy.hpp"
#include "bbpflow/model/separated_state.hpp"

#include <functional>
#include <vector>

namespace bbpflow {

struct MeanFieldOptions {
  Policy policy;
  double eps = 0; ///< of the power filter
  Index batch = 1024;
};

/// What the map takes to be small, at its largest so far.
struct MeanFieldValidity {
  double aspect = 0;        ///< (1 - a) P/d
  double inverse_batch = 0; ///< (1 - a)/B
  double oscillation = 0;   ///< the risk's second difference in steps, over the risk
  /// The relative variance that the dropped fluctuations give a mode's overlap before it is
  /// learned.
  double diffusion = 0;
  double shortfall = 0; ///< the error in log R that the noise's terms in 1/d may have added up to

  [[nodiscard]] std::vector<Indicator> indicators() const;
};

struct MeanFieldPoint {
  Index step = 0;
  double time = 0;
  double risk = 0;
  Vector overlaps;
  MeanFieldValidity validity;
};

struct MeanFieldPath {
  /// If the map diverges, only the points before that.
  std::vector<MeanFieldPoint> points;

  /// Those of the last point.
  [[nodiscard]] std::vector<Indicator> indicators() const {
    return points.empty() ? std::vector<Indicator>{} : points.back().validity.indicators();
  }
};

struct MeanFieldObservers {
  /// Called at each requested step.
  std::function<void(Index step, double time, const FrameState& state)> state;
  std::function<void(double fraction)> progress;
};

/// The map at increasing `steps`. It needs d >= P + k. A step costs O((P + k) P^2).
Result<MeanFieldPath> solve_mean_field(const FrameState& start, const std::vector<Index>& steps,
                                       const MeanFieldOptions& options = {},
                                       const MeanFieldObservers& observers = {});

/// The same at O(P) a step.
Result<MeanFieldPath> solve_mean_field(const SeparatedState& start, const std::vector<Index>& steps,
                                       const MeanFieldOptions& options = {},
                                       const MeanFieldObservers& observers = {});

} // namespace bbpflow
