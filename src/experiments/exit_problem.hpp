// What `exits` and campaigns share: the checks, the two sides' common settings, and the summary.
#pragma once

#include "bbpflow/experiments/exits.hpp"
#include "simulate/layout.hpp"

namespace bbpflow::detail {

/// A comparison that has passed its checks. Both sides have the same starts and filter.
class ExitProblem {
public:
  ExitProblem(Start start, const std::vector<double>& times, ExitOptions options);

  /// The comparison with all that is known before any path is followed.
  [[nodiscard]] const ExitComparison& outline() const { return outline_; }
  /// With eps and the samples resolved.
  [[nodiscard]] const ExitOptions& options() const { return options_; }
  [[nodiscard]] const SimulationOptions& training() const { return options_.simulation; }
  [[nodiscard]] Footprint footprint() const { return footprint_; }

  /// Paths on the side of theory. Replicas that share their start share one flow.
  [[nodiscard]] Index predictions() const;
  [[nodiscard]] Index simulations() const { return options_.simulate ? training().replicas : 0; }
  [[nodiscard]] FrameState state(Index replica) const;
  [[nodiscard]] Flow flow(Index replica) const;

private:
  void resolve_probe(const FrameState& first);
  void check_training(const FrameState& first, double end);

  Start start_;
  ExitOptions options_;
  ExitComparison outline_;
  Footprint footprint_;
};

/// Fills in the medians, counts and ratios from each side's replicas.
void summarize(ExitComparison& comparison);

} // namespace bbpflow::detail
