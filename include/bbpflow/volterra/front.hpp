// Local power laws mu_i ~ i^-zeta and chi_i(0) ~ i^-beta, and the exponents that follow from them.
#pragma once

#include "bbpflow/core/matrix.hpp"

#include <vector>

namespace bbpflow {

/// The exponents need zeta > 0 and zeta + beta > 1.
struct PowerLaws {
  double zeta = 0;
  double beta = 0;

  [[nodiscard]] bool has_exponents() const { return zeta > 0 && zeta + beta > 1; }

  /// kappa(a), in sqrt(q) ~ tau^-kappa above the noise.
  [[nodiscard]] double amplitude_decay(double exponent) const;
  /// The same for q itself: 2 kappa, or 1 / e_tail.
  [[nodiscard]] double risk_decay(double exponent) const;

  /// At the best constant eta, reaching a risk r takes r^-e_bal steps, (4.4) and (4.5). That
  /// neglects the tail's noise, which is right if zeta (1 + a) > 2.
  [[nodiscard]] double balanced_cost(double exponent) const;
  [[nodiscard]] double tail_cost(double exponent) const;       ///< e_tail
  [[nodiscard]] static double hard_edge_cost(double exponent); ///< e_hard
  /// The a with the least e_bal (4.6), which is (4.7) if beta = zeta.
  [[nodiscard]] double best_exponent() const;
};

/// The modes from `first` up to but without `end`, ranked by strength from 0.
struct Window {
  Index first = 0;
  Index end = 0;

  [[nodiscard]] Index size() const { return end - first; }
};

/// Where a signal that falls with the rank lies between two levels.
[[nodiscard]] Window window_between(const Vector& signal, double low, double high);

/// Least squares in the logarithms, with equal weight on each decade of ranks.
struct FrontBlock {
  Window window;
  PowerLaws laws;
  double curvature = 0; ///< the second derivative of log mu in log i
  double misfit = 0;    ///< the root mean square error of the worse of the two lines
};

struct Front {
  FrontBlock whole;
  /// The whole if it is straight. Otherwise parts that are, or that are too short to split.
  std::vector<FrontBlock> blocks;
};

/// The window needs three modes. A block is straight if its misfit is within `tolerance`.
[[nodiscard]] Front fit_front(const Vector& strengths, const Vector& scales, Window window,
                              double tolerance = 0.02);

} // namespace bbpflow
