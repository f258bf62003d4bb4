// Each link of the theory against simulation, at your own parameters.
#pragma once

#include "bbpflow/experiments/exits.hpp"

#include <array>

namespace bbpflow {

enum class Link { flow, mean_field, volterra, weight, gradient, hessian, exits };

inline constexpr std::array all_links{Link::flow,   Link::mean_field, Link::volterra,
                                      Link::weight, Link::gradient,   Link::hessian,
                                      Link::exits};

/// As on the command line: "flow", "meanfield", and so on.
[[nodiscard]] const char* link_name(Link link);

/// In order of precedence: several rows have the last of their verdicts.
enum class Verdict {
  not_run,        ///< it would take too long
  does_not_apply, ///< by indicators that do not look at the comparison
  agrees,
  too_noisy, ///< the replicas could not have shown an error much beyond the tolerance
  disagrees  ///< by more than the tolerance and what chance gives once in a thousand times
};

/// "agrees", "disagrees", "too noisy", "theory does not apply" or "not run".
[[nodiscard]] const char* verdict_name(Verdict verdict);

struct CheckRow {
  Link link = Link::flow;
  std::string quantity;
  std::optional<Index> step;
  std::optional<double> prediction; ///< absent where the theory does not apply, like the next
  std::optional<double> tolerance;  ///< in the quantity's units
  std::optional<Estimate> estimate; ///< its error is that of its difference from the prediction
  Verdict verdict = Verdict::not_run;
  std::string reason; ///< unless it agrees
};

struct CheckReport {
  std::vector<CheckRow> rows;
  LearningCurve curve;
  std::optional<double> eps; ///< of the power filter, on both sides

  /// Of one link, or of all.
  [[nodiscard]] Verdict verdict(std::optional<Link> link = {}) const;
};

struct CheckOptions {
  SimulationOptions simulation;
  std::vector<Link> links{all_links.begin(), all_links.end()};
  Index samples = 0; ///< n in a gradient or Hessian; by default 32 d
  Index probes = 64; ///< of each
  /// The theory's step size over the simulation's. Anything but 1 shows what the check can detect.
  double theory_eta_factor = 1;
};

/// Compares at increasing `steps`; a single one stands for ten up to it. Tolerances follow from the
/// sizes and the theory alone. The result fails only if the simulation does.
Result<CheckReport> check(const Start& start, const std::vector<Index>& steps,
                          const CheckOptions& options = {},
                          const std::function<void(double)>& progress = {});

} // namespace bbpflow
