// Many replicas at many points, in work that is kept in a folder, so that it can be shared out,
// killed and resumed.
#pragma once

#include "bbpflow/experiments/exits.hpp"

#include <filesystem>

namespace bbpflow {

/// With `steps` it measures what simulate() does. With `times` it measures what
/// compare_exits() does, and the same curves at the first step to reach each time.
struct CampaignPoint {
  /// One for each axis. They also stand for a callback or custom filter, which cannot be compared:
  /// change a label when you change one of those.
  std::vector<std::string> labels;
  Start start;
  ExitOptions options;
  std::vector<Index> steps;
  std::vector<double> times;
};

struct Campaign {
  std::vector<std::string> axes; ///< the names of what varies
  std::vector<CampaignPoint> points;
  std::string description; ///< any text, kept with the work and handed back with its result
};

/// For the end of a message, such as " (at dim = 100, eta = 0.1)". Empty without labels.
[[nodiscard]] std::string point_suffix(const std::vector<std::string>& axes,
                                       const std::vector<std::string>& labels);

/// Of all (point, replica) pairs in order, every `count`-th from the one numbered `number`.
struct Share {
  Index number = 0;
  Index count = 1;

  /// One of the `parts` into which this share divides.
  [[nodiscard]] Share part(Index part, Index parts) const {
    return {number + (count * part), count * parts};
  }
};

struct CampaignOptions {
  Share share;
  double checkpoint_seconds = 60; ///< between checkpoints of one replica
  /// Lets the campaign differ from the folder's. Finished work is reused where it still applies.
  bool overwrite = false;
  std::function<void(double fraction)> progress;
};

/// Counts of paths in a share: each simulated replica is one, and so is each flow.
struct CampaignWork {
  Index found_done = 0;
  Index computed = 0;
  Index resumed = 0;             ///< of those computed, from a checkpoint
  Index damaged_checkpoints = 0; ///< their replicas began again
};

/// Computes what the folder lacks of this share. Shares that do not overlap may run at once.
CampaignWork run_campaign(const Campaign& campaign, const std::filesystem::path& folder,
                          const CampaignOptions& options = {});

/// Whether run_campaign() has begun work in the folder.
[[nodiscard]] bool holds_campaign(const std::filesystem::path& folder);

/// Over the replicas that have not diverged by this report.
struct CurveDistribution {
  double requested = 0; ///< the step or time asked for
  Index replicas = 0;
  double step = 0; ///< their mean, as is the time; only a callback makes them differ
  double time = 0;
  std::vector<Distribution> observables; ///< the risk, then each r_i
};

struct PointResult {
  std::vector<std::string> labels;
  Index replicas = 0;
  Index diverged = 0;
  Status status;                        ///< names the earliest divergence, or a flow that stalled
  std::vector<CurveDistribution> curve; ///< it ends early if every replica diverged
  /// Always has eps and the engine. With `times` it has its sides, less the diverged replicas.
  ExitComparison exits;
};

struct CampaignResult {
  std::vector<std::string> axes;
  std::vector<PointResult> points;
  std::string description;
  Index doubled = 0; ///< paths that were found more than once, and counted once
};

/// The result of the work in one folder or several. It throws if any is missing, and has the same
/// bits however CPU work was shared out or interrupted.
[[nodiscard]] CampaignResult merge_campaign(const std::vector<std::filesystem::path>& folders);

} // namespace bbpflow
