#pragma once

#include "bbpflow/dynamics/flow.hpp"
#include "bbpflow/experiments/spectra.hpp"
#include "bbpflow/simulate/simulation.hpp"
#include "bbpflow/spectra/exit_times.hpp"
#include "bbpflow/spectra/spectrum.hpp"

#include <optional>
#include <string>
#include <vector>

namespace bbpflow {

/// When the modes of one path become visible. A time is infinite if it has not come by the end.
struct PathExits {
  std::vector<std::vector<Crossing>> crossings;
  /// For the Hessian, when the residual branch, which begins outside, enters the bulk.
  Vector exit_times;
  Vector capture_times; ///< when r_i first reaches 1/2
};

/// What reusing the training set changes (appendix E), beside the scatter between samples.
struct ReuseDistance {
  SpectrumDistance reused; ///< from a fresh probe of the same size
  SpectrumDistance fresh;  ///< between two fresh probes
};

struct TimedSpectrum {
  double time = 0;
  Spectrum spectrum;
  std::optional<ReuseDistance> reuse; ///< if the probe is reused
};

/// One side of the comparison: predicted, or sampled.
struct ExitSide {
  std::vector<PathExits> replicas;
  /// The first replica's spectrum at the requested times, or at the steps that follow them.
  std::vector<TimedSpectrum> spectra;

  /// Medians over replicas, in which one that never gets there counts as later than all.
  std::vector<Estimate> exit_times;
  std::vector<Estimate> capture_times;
  /// For each mode, the number of replicas in which it never exits.
  std::vector<Index> never_exit;
  /// For each mode, the number in which it exits but has crossed back by the end.
  std::vector<Index> fell_back;
};

struct ExitComparison {
  MatrixKind matrix = MatrixKind::weight;
  std::optional<ExitSide> theory;
  std::optional<ExitSide> simulation;
  /// Why the prediction does not model this simulation, if theory is absent.
  std::string why_no_theory;

  /// With both sides: for each mode, the median over replicas of simulated over predicted exit
  /// time. Replicas that exit on neither side, or at once on both, have no ratio.
  std::vector<std::optional<Estimate>> ratios;
  /// A batch gradient's noise over its signal, in squared norm, at the first replica's start. The
  /// flow is the limit in which this vanishes. It is zero if both sides follow one path.
  double noise_to_signal = 0;
  /// For gradient flow from a random start: each mode's exit time as d and P grow together.
  std::optional<Vector> large_dimension_times;

  std::optional<double> eps; ///< of the power filter, on both sides
  std::optional<Engine> engine;
  std::optional<Index> samples; ///< in a probe
  std::string caveat;           ///< that of the theory at the first replica's start

  /// The theory if there is one, else the simulation.
  [[nodiscard]] const ExitSide& either_side() const;
  [[nodiscard]] bool has_reused_probe() const;
  /// Names the first mode that a predicted path shows more than once, so that its time hangs on the
  /// rule and on the end. Empty if there is none.
  [[nodiscard]] std::string ambiguity() const;
  /// Names the first mode whose ratio is further from 1 than 10 % and two standard errors, or
  /// without an error than a factor of two. Empty if there is none.
  [[nodiscard]] std::string disagreement() const;
};

/// Which inputs a gradient or Hessian is sampled on along a path.
enum class ProbeRule {
  frozen, ///< one independent sample for each replica, fixed in the basis of the frame
  fresh,  ///< a new one at each look
  reused  ///< the replica's own data set
};

/// Along which paths the spectra are taken.
enum class PathChoice {
  paired,  ///< predicted along the flow, and sampled along training
  flow,    ///< both along the flow
  training ///< both along training, which may then be of any kind
};

struct ExitOptions {
  /// Its policy, filter, replicas, seed and threads also serve the flows.
  SimulationOptions simulation;
  bool simulate = true; ///< false for theory alone
  ExitRule rule = ExitRule::longest;
  double flow_tolerance = 1e-7;

  MatrixKind matrix = MatrixKind::weight;
  Index samples = 0; ///< n in a probe; by default 32 d, or the data set's size if that is reused
  ProbeRule probe = ProbeRule::frozen;
  PathChoice path = PathChoice::paired;
};

/// Why the population flow does not model this training; empty if it does.
[[nodiscard]] std::string why_flow_does_not_apply(const SimulationOptions& options);

/// Exit times up to the last of `times`. Each replica's flow starts from that replica's own
/// weights, because exit times scatter far more between starts than with the training noise.
/// The other times only say where to keep spectra.
Result<ExitComparison> compare_exits(const Start& start, const std::vector<double>& times,
                                     const ExitOptions& options = {},
                                     const std::function<void(double)>& progress = {});

/// The same for several options, such as one for each matrix, all of which are checked first.
Result<std::vector<ExitComparison>>
compare_exits_of_each(const Start& start, const std::vector<double>& times,
                      const std::vector<ExitOptions>& each,
                      const std::function<void(double)>& progress = {});

} // namespace bbpflow
