// The law of an input's frame coordinates xi, as weighted nodes.
#pragma once

#include "spectra/hessian/frame.hpp"

#include <vector>

namespace bbpflow::detail {

/// A row for each node.
struct Nodes {
  Nodes() = default;
  Nodes(const HessianFrame& frame, Matrix coordinates, Vector weights, double clip = HUGE_VAL);

  [[nodiscard]] Index count() const { return s.size(); }
  [[nodiscard]] Nodes subset(const std::vector<Index>& rows) const;
  [[nodiscard]] Matrix mean() const; ///< of A

  Matrix xi;
  Vector w;
  Matrix u;
  Vector s;
};

struct HessianLaw {
  Nodes nodes;
  /// Whether inputs beyond the nodes count with A in place of T, which keeps all means exact.
  bool completed = false;
  /// Inputs that make eigenvalues of their own. Each joins the frame as a further direction.
  Nodes spikes;
  /// To which it is worth solving. Sampled nodes are themselves good to about 1e-3.
  double accuracy = 1e-6;
};

/// The level that xi^T B xi passes with this probability (Lugannani and Rice), from B's
/// eigenvalues, and the exponential tilt that centres it there. Infinity and zero if B has no
/// positive value.
struct TailCut {
  double level = HUGE_VAL;
  double tilt = 0;
};
[[nodiscard]] TailCut tail_cut(const Vector& eigenvalues, double probability);

/// A Gaussian input has no edge, since A is unbounded. This law ends each tail of A at the median
/// of the most extreme of n samples.
[[nodiscard]] HessianLaw annealed_law(const HessianFrame& frame, Index samples, Index points);

} // namespace bbpflow::detail
