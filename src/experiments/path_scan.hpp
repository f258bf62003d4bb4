// Follows one path to its end under a watch, and keeps its spectra at some times.
#pragma once

#include "core/replica_loop.hpp"
#include "experiments/watch.hpp"

#include <span>

namespace bbpflow::detail {

struct PathScan {
  PathExits exits;
  std::vector<TimedSpectrum> spectra;
  Status status;
  Index steps = 0;
};

/// Both add the time covered to `progress`.
PathScan scan(Flow flow, Watch watch, std::span<const double> reports, SharedProgress& progress);
PathScan scan(Replica replica, Watch watch, std::span<const double> reports,
              SharedProgress& progress);

} // namespace bbpflow::detail
