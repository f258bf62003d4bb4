// A problem at the nodes that stand for its modes. The equations are linear once q is known, so
//   chi_i = chi_i(0) A_i + gain_i N_i,
// where the survival A and the response N to the noise are smooth in the strength. With a user's
// coefficients they are smooth in delta, and the gain is nu; for a model it is one.
#pragma once

#include "bbpflow/volterra/problem.hpp"
#include "core/compression.hpp"
#include "model/noise_equivalent.hpp"

#include <map>
#include <optional>

namespace bbpflow::detail {

/// The range of risks that is followed. Below it a curve is held at zero.
inline constexpr double least_risk = 1e-250;
inline constexpr double least_start = 1e-200; ///< or target
inline constexpr double largest_risk = 1e150;

struct ModeSystem {
  ModeSystem(VolterraModel from, Vector scales);
  ModeSystem(ModeCoefficients own, const Vector& weights, Vector scales);

  std::optional<VolterraModel> model;
  Vector start;
  Vector gains; ///< empty for a model
  Compression modes;
  std::optional<NoiseEquivalent> noise;

  /// q = start_weights . A + noise_weights . N.
  Vector start_weights;
  Vector noise_weights;
  /// For a model: w_i chi_i(0) and chi_i(0) / mu_i of a typical mode at each node.
  Vector typical_start;
  Vector typical_distance;
  /// For a model: sum_i chi_i = start_sums . A + counts . N.
  Vector start_sums;
  Vector counts;
  double start_excess = 0; ///< |R/q - 1|, if the start is that of a frame state
};

/// delta and nu at the nodes. It remembers its work, so each solver has its own.
class NodeCoefficients {
public:
  /// If one exponent will serve many risks, their effect is interpolated in the ridge's logarithm.
  explicit NodeCoefficients(const ModeSystem& system, bool one_exponent = false)
      : system_(&system), noise_(system.noise), interpolates_(one_exponent) {}

  const ModeCoefficients& at(double exponent, double risk);

private:
  void compute(double exponent, double ridge);
  void interpolate(double exponent, double ridge);

  const ModeSystem* system_;
  std::optional<NoiseEquivalent> noise_;
  bool interpolates_;
  double exponent_ = -1;
  double ridge_ = 0;
  ModeCoefficients last_;
  std::map<double, Matrix> panels_; ///< Chebyshev coefficients of delta above those of nu
};

} // namespace bbpflow::detail
