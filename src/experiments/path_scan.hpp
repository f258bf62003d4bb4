// Follows one path and watches its weight margins, on a grid of its own: exit times must not hang
// on where the user asked for reports.
#pragma once

#include "bbpflow/experiments/exits.hpp"
#include "core/replica_loop.hpp"

namespace bbpflow::detail {

struct ScanPlan {
  double end = 0;
  ExitRule rule = ExitRule::longest;
  std::vector<double> spectrum_times;
};

struct PathScan {
  PathExits exits;
  std::vector<TimedSpectrum> spectra;
  Status status;
  Index steps = 0;
};

/// Looks after every step of the integrator, and at least every 3 % of the time so far. Crossings
/// are then bracketed on the dense output. Adds the time covered to `progress`.
PathScan scan(Flow flow, const ScanPlan& plan, SharedProgress& progress);

PathScan scan(Replica replica, const ScanPlan& plan, SharedProgress& progress);

// The parts of a replica's scan.

/// Whether a sum of step sizes is at `time`, up to rounding.
[[nodiscard]] inline bool has_reached(double clock, double time) {
  return clock >= (1 - 1e-12) * time;
}
/// Call after every step. It looks if 1 % of the time so far has passed since it last did, and
/// crossings are then interpolated.
void watch(const Replica& replica, double end, CrossingTracker& tracker);
[[nodiscard]] PathExits exits_of(const CrossingTracker& tracker, const ScanPlan& plan);

} // namespace bbpflow::detail
