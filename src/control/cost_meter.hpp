#pragma once

#include "bbpflow/control/cost.hpp"

namespace bbpflow::detail {

void validate(const ControlProblem& problem);

/// Training's own rounding, below which a cost does not tell risks apart.
[[nodiscard]] double negligible_risk(const ControlProblem& problem);
/// The risk's part of a cost, and its derivative.
[[nodiscard]] double risk_cost(const ControlProblem& problem, double risk);
[[nodiscard]] double risk_slope(const ControlProblem& problem, double risk);

/// Adds up the cost of a path of frame states, and notes what it depends on.
class CostMeter {
public:
  /// The cost's derivative in one margin at one step.
  struct Slope {
    Index step;
    Margin margin;
    Index mode;
    double value;
  };

  CostMeter(const ControlProblem& problem, Index width);

  /// Whether it must see the state at this step. Steps come in order, from zero.
  [[nodiscard]] bool wants(Index step) const { return step == steps_ || !waiting_.empty(); }
  void observe(Index step, const FrameState& state);

  // After the last step.
  [[nodiscard]] double cost() const { return cost_; }
  [[nodiscard]] double risk() const { return risk_; }
  [[nodiscard]] const std::vector<Slope>& slopes() const { return slopes_; }

private:
  struct Part {
    Margin margin;
    Index mode;
    double weight;
    double last = 0;
  };

  [[nodiscard]] static std::vector<Part> parts(const std::vector<CostTerm>& terms,
                                               const std::vector<Index>& strongest);
  /// True once the contact has its time.
  bool settle(Part& contact, Index step, double margin);

  const ControlProblem* problem_;
  Index steps_;
  std::vector<Part> final_;
  std::vector<Part> waiting_;
  double cost_ = 0;
  double risk_ = 0;
  std::vector<Slope> slopes_;
};

} // namespace bbpflow::detail
