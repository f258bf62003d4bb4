// What a folder's work is for: enough to notice changed options, and to merge without the inputs.
#pragma once

#include "bbpflow/experiments/campaign.hpp"

#include <map>

namespace bbpflow::detail {

struct PointPlan {
  std::vector<std::string> labels;
  /// All that decides a replica's path, by option name.
  std::map<std::string, std::string> settings;
  /// A digest of the settings, under which the point's work is filed.
  std::string key;
  Index replicas = 0;
  Index flows = 0;
  Index simulations = 0;
  std::vector<double> reports; ///< the steps or the times
  bool by_time = false;
  ExitComparison outline;
};

struct Manifest {
  std::vector<std::string> axes;
  std::vector<PointPlan> points;
  std::string description;
};

enum class Side : std::uint8_t { flow, simulation };

struct PathId {
  std::size_t point;
  Index replica;
  Side side;
};

/// Calls `visit(id, position)` for every path, where positions number the (point, replica) pairs.
template <class Visit>
void for_each_path(const Manifest& manifest, const Visit& visit) {
  Index position = 0;
  for (std::size_t point = 0; point < manifest.points.size(); ++point) {
    const PointPlan& plan = manifest.points[point];
    for (Index replica = 0; replica < plan.replicas; ++replica, ++position) {
      if (replica < plan.flows) {
        visit(PathId{point, replica, Side::flow}, position);
      }
      if (replica < plan.simulations) {
        visit(PathId{point, replica, Side::simulation}, position);
      }
    }
  }
}

/// Sets the plan's labels, settings and key.
void identify(const CampaignPoint& point, PointPlan& plan);

/// The first way in which two campaigns' results would differ, or nothing.
[[nodiscard]] std::string first_difference(const Manifest& before, const Manifest& now);

[[nodiscard]] std::string format_manifest(const Manifest& manifest);
[[nodiscard]] Manifest read_manifest(const std::filesystem::path& file);

} // namespace bbpflow::detail
