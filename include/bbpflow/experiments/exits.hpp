#pragma once

#include "bbpflow/dynamics/flow.hpp"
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
  Vector exit_times;
  Vector capture_times; ///< when r_i first reaches 1/2
};

struct TimedSpectrum {
  double time = 0;
  Spectrum spectrum;
};

/// One side of the comparison: the flows, or the simulations.
struct ExitSide {
  std::vector<PathExits> replicas;
  /// The first replica's spectrum at the requested times, or at the steps that follow them.
  std::vector<TimedSpectrum> spectra;

  /// Medians over replicas, in which one that never gets there counts as later than all.
  std::vector<Estimate> exit_times;
  std::vector<Estimate> capture_times;
  /// For each mode, the number of replicas in which it never exits.
  std::vector<Index> never_exit;
  /// For each mode, the number in which it exits but is back in the bulk at the end.
  std::vector<Index> fell_back;
};

struct ExitComparison {
  std::optional<ExitSide> theory;
  std::optional<ExitSide> simulation;
  /// Why the flow does not model this simulation, if theory is absent.
  std::string why_no_theory;

  /// With both sides: for each mode, the median over replicas of simulated over predicted exit
  /// time. Replicas that exit on neither side, or at once on both, have no ratio.
  std::vector<std::optional<Estimate>> ratios;
  /// A batch gradient's noise over its signal, in squared norm, at the first replica's start. The
  /// flow is the limit in which this vanishes.
  double noise_to_signal = 0;
  /// For gradient flow from a random start: each mode's exit time as d and P grow together.
  std::optional<Vector> large_dimension_times;

  std::optional<double> eps; ///< of the power filter, on both sides
  std::optional<Engine> engine;

  /// The theory if there is one, else the simulation.
  [[nodiscard]] const ExitSide& either_side() const;
  /// Names the first mode whose ratio is further from 1 than 10 % and two standard errors, or
  /// without an error than a factor of two. Empty if there is none.
  [[nodiscard]] std::string disagreement() const;
};

struct ExitOptions {
  /// Its policy, filter, replicas, seed and threads also serve the flows.
  SimulationOptions simulation;
  bool simulate = true; ///< false for theory alone
  ExitRule rule = ExitRule::longest;
  double flow_tolerance = 1e-7;
};

/// Weight exit times up to the last of `times`. Each replica's flow starts from that replica's own
/// weights, because exit times scatter far more between starts than with the training noise.
/// The other times only say where to keep spectra.
Result<ExitComparison> compare_weight_exits(const Start& start, const std::vector<double>& times,
                                            const ExitOptions& options = {},
                                            const std::function<void(double)>& progress = {});

} // namespace bbpflow
