// What a schedule is judged by (section 6.1).
#pragma once

#include "bbpflow/dynamics/mean_field.hpp"
#include "bbpflow/simulate/simulation.hpp"
#include "bbpflow/volterra/solve.hpp"

#include <array>
#include <variant>

namespace bbpflow {

/// A number for each mode, which turns positive as the mode is learned.
enum class Margin {
  weight, ///< as in its Spectrum, like the next
  gradient,
  hessian, ///< minus that in its Spectrum: the residual branch has entered the bulk
  capture  ///< 2 r_i - 1
};

inline constexpr std::array all_margins{Margin::weight, Margin::gradient, Margin::hessian,
                                        Margin::capture};

[[nodiscard]] const char* margin_name(Margin margin);
/// `samples` is the n of a gradient or Hessian; by default 32 d.
[[nodiscard]] Vector margins(Margin margin, const FrameState& state, Index samples = 0);

struct CostTerm {
  Margin margin = Margin::weight;
  double weight = 1;
  std::optional<Index> mode; ///< by default, the mean over the P strongest
};

/// The sum of these parts, at the last step.
struct Cost {
  double log_risk = 1;           ///< the weight of log(risk + 1e-28 sum mu_i^2)
  double risk = 0;               ///< and of the risk itself
  std::vector<CostTerm> margins; ///< softness log(1 + exp(-margin / softness))
  /// When the margin first turns positive, over the horizon. If it never does, 1 less its last
  /// value.
  std::vector<CostTerm> contacts;
  double softness = 0.1;
  Index samples = 0;
};

/// A start with full rank and few neurons.
struct MeanFieldProblem {
  FrameState start;
  Index batch = 1024;
  double eps = 0;
};

/// Training for so many steps. The Volterra equation needs a model with eps = 0, and knows only the
/// risk.
struct ControlProblem {
  std::variant<VolterraProblem, MeanFieldProblem> theory;
  Index steps = 0;
  double eta = Control{}.eta;
  Cost cost;

  [[nodiscard]] const Teacher& teacher() const;
};

/// Whether the Volterra equation is the theory to sweep from this start. It must apply, and either
/// hold at the best constant exponent or be the only one that takes the problem's size.
[[nodiscard]] bool suits_volterra(const SeparatedState& start, Index batch, double eps, Index steps,
                                  double eta, const Cost& cost);

struct Prediction {
  double cost = 0;
  double risk = 0;
  std::vector<Indicator> indicators;
  std::string caveat; ///< from those, and from the spectra that the cost reads at the last state
};

/// With the problem's own solver. The policy's step size overrules the problem's.
Result<Prediction> predict_cost(const ControlProblem& problem, const Policy& policy);

struct FixedControl {
  Control control;
  Prediction prediction;
};

/// The best constant exponent, at the problem's step size or with the best one.
Result<FixedControl> best_fixed(const ControlProblem& problem, bool with_best_eta = false);

struct SimulatedCost {
  Estimate cost;
  Estimate risk;
  std::vector<double> replicas; ///< the cost of each

  /// By how much the cost is below that of another policy on the same seed.
  [[nodiscard]] Estimate gain_over(const SimulatedCost& other) const;
};

/// Trains from the problem's start. The batch and the filter are the problem's.
Result<SimulatedCost> simulate_cost(const ControlProblem& problem, SimulationOptions training,
                                    const std::function<void(double)>& progress = {});

} // namespace bbpflow
