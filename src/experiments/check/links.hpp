// What the links of a check share.
#pragma once

#include "bbpflow/experiments/check.hpp"

namespace bbpflow::detail {

/// The outermost weight eigenvalues that are compared.
inline constexpr Index checked_eigenvalues = 3;

/// A theory that needs more than this does not apply.
inline constexpr double largest_tolerance = 0.25;

/// The risk; then those eigenvalues, their residues, and 1 for each that is an outlier.
[[nodiscard]] Vector observe(const FrameState& state, bool with_spectrum);

/// A simulation, and what the theory is told of it.
struct Trial {
  const Start& start;
  const CheckOptions& options; ///< with eps resolved
  std::vector<Index> steps;
  Policy theory_policy;
  std::string why_no_theory; ///< of the dynamics
  /// For each replica, a column of observations for each step.
  std::vector<Matrix> simulated;
  FrameState middle; ///< the first replica's state at the middle one of the steps

  [[nodiscard]] bool wants(Link link) const;
  [[nodiscard]] FrameState first() const { return start.state(options.simulation.seed); }
  /// The largest 1 - a of the run, by which the filter's finite-size effects scale.
  [[nodiscard]] double whitening() const;
};

[[nodiscard]] Policy with_eta_times(const Policy& policy, double factor);

struct Comparison {
  double prediction;
  Estimate estimate;
  Index replicas;
  double scale;     ///< against which errors are relative
  double tolerance; ///< in that unit
};

[[nodiscard]] CheckRow judged(CheckRow row, const Comparison& comparison);
[[nodiscard]] CheckRow left_out(CheckRow row, std::string reason,
                                Verdict verdict = Verdict::does_not_apply);

/// The flow, the mean field, the Volterra equation and the weight spectrum.
[[nodiscard]] std::vector<CheckRow> check_curves(const Trial& trial);
[[nodiscard]] std::vector<CheckRow> check_probed_spectrum(const Trial& trial, Link link);
[[nodiscard]] std::vector<CheckRow> check_exits(const Trial& trial, double end);

} // namespace bbpflow::detail
