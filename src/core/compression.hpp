#pragma once

#include "bbpflow/core/matrix.hpp"

#include <vector>

namespace bbpflow::detail {

/// A few nodes that stand for many positive values x_i, in any function that is as smooth in log x
/// as 1/(x + c) or exp(-c x), to about `accuracy`. Values are grouped in panels of log x, which
/// narrow towards the least so that a late exponential decay keeps its relative accuracy. A crowded
/// panel is interpolated, and any other keeps its own values as nodes.
class Compression {
public:
  static constexpr double accuracy = 1e-9;

  /// Each column of `weights` will be gathered. A decay's error in a panel is small only against
  /// the mass well below it, so a panel whose mass dwarfs that keeps its own values too.
  explicit Compression(const Vector& values, const MatrixRef& weights = Matrix());

  [[nodiscard]] const Vector& nodes() const { return nodes_; }
  [[nodiscard]] bool is_exact() const { return panels_.empty(); }

  /// W, with sum_j W_j f(node_j) = sum_i weights_i f(x_i). Some may be negative.
  [[nodiscard]] Vector gather(const Vector& weights) const;
  /// f(x_i), from f at the nodes.
  [[nodiscard]] Vector scatter(const Vector& at_nodes) const;
  /// For each node, sum v^2 / sum v over the values that it stands for.
  [[nodiscard]] Vector typical(const Vector& sizes) const;

private:
  /// Consecutive values in one panel.
  struct Run {
    Index first = 0;
    Index size = 0;
    Index panel = 0;
  };

  Vector nodes_;
  std::vector<Index> kept_;   ///< the values that are the first nodes
  std::vector<Index> panels_; ///< the first node of each interpolated panel
  std::vector<Run> runs_;
  Vector positions_; ///< of each value in its panel, from -1 to 1
};

} // namespace bbpflow::detail
