// Rules that choose the exponent.
#pragma once

#include "bbpflow/control/denoiser.hpp"
#include "bbpflow/model/policy.hpp"

namespace bbpflow {

/// What a rule may ask at one time. Each is computed only if called.
struct Situation {
  std::function<const Denoiser&()> denoiser;
  /// The slope of the strengths over the modes that hold the middle 80 % of sum mu_i^2 (1 - r_i).
  std::function<double()> front_slope;
  /// A(a) of (6.6), in final cost for the whole horizon. Only a sweep knows it.
  std::function<double(double exponent)> price;
};

/// local_weight J + A, and its inverse temperature.
struct Energy {
  double local_weight = 0.1;
  double beta = 100;
};

using Rule = std::function<double(const Situation&)>;

/// (6.11).
[[nodiscard]] Rule adiabatic_rule();
/// The least J.
[[nodiscard]] Rule local_rule();
/// The slope of log R (7.1).
[[nodiscard]] Rule amp_rule();
/// The least energy.
[[nodiscard]] Rule hard_rule(const Energy& energy = {});
/// The mean of Gibbs' law for that energy (6.7).
[[nodiscard]] Rule boltzmann_rule(const Energy& energy = {});

/// The law exp(-beta energy) on [0, 1].
struct GibbsLaw {
  double mean = 0;
  double spread = 0;       ///< its standard deviation
  double shadow_price = 0; ///< the slope of the line that fits the price best under it
  double affine_error = 0; ///< beta times the root mean square of what that leaves, (6.12)
};

[[nodiscard]] GibbsLaw gibbs_law(const Situation& situation, const Energy& energy);

struct ClosedLoop {
  double eta = Control{}.eta;
  Index batch = 1024; ///< that of the training, like the next
  double eps = 0;
  DenoiserOptions denoiser;
};

/// Applies a rule that needs no price to each state of a path.
[[nodiscard]] Policy closed_loop(Rule rule, const ClosedLoop& loop);

enum class DenoisingFilter { blockwise, full };

/// Filters each step by its state's denoiser. The update has the size of the power filter's at
/// `exponent`.
[[nodiscard]] Policy closed_loop(DenoisingFilter filter, double exponent, const ClosedLoop& loop);

} // namespace bbpflow
