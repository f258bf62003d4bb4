// The mode equations (4.1), in the step count:
//   chi_i' = -2 eta delta_i q^((a - 1)/2) chi_i + eta^2 nu_i q^a,   q = sum_i w_i chi_i.
#pragma once

#include "bbpflow/model/separated_state.hpp"
#include "bbpflow/volterra/equation.hpp"

#include <memory>

namespace bbpflow {

namespace detail {
struct ModeSystem;
}

struct ModeCoefficients {
  Vector drift;      ///< delta
  Vector volatility; ///< nu
};

/// Training near the teacher with P = k, where w_i = 2 mu_i and q is the risk.
struct VolterraModel {
  Teacher teacher;
  Index dim = 0;
  Index batch = 1024;
  double eps = 0; ///< of the power filter

  /// kappa = 8d / (P B). The gradient's noise has the variances kappa q mu_i.
  [[nodiscard]] double noise_level() const;
  /// They depend on the risk only if eps > 0.
  [[nodiscard]] ModeCoefficients coefficients(double exponent, double risk = 1) const;
};

/// Building one compresses its modes, after which only their own scales cost O(k). Copies are
/// cheap.
class VolterraProblem {
public:
  /// `start` is chi(0), such as c mu.
  VolterraProblem(VolterraModel model, Vector start);
  /// From the mode_scales() of a state with P = k.
  VolterraProblem(const FrameState& start, Index batch, double eps = 0);
  /// The same, in O(k) if the state is near the teacher.
  VolterraProblem(const SeparatedState& start, Index batch, double eps = 0);
  /// With coefficients of your own, which hold at the one exponent that you solve with.
  VolterraProblem(ModeCoefficients coefficients, const Vector& weights, Vector start);
  /// The same from a table with the columns delta, nu, w and chi0. `source` names it in errors.
  [[nodiscard]] static VolterraProblem parse(std::string_view text, const std::string& source);

  /// Null with coefficients of your own.
  [[nodiscard]] const VolterraModel* model() const;
  [[nodiscard]] const Vector& start() const;
  [[nodiscard]] double initial_risk() const;

  /// Its forcing and kernel. With eps > 0 and a < 1 there are none.
  [[nodiscard]] VolterraEquation equation(const Control& control) const;
  /// The limit of q, which is infinite beyond the stability limit.
  [[nodiscard]] double noise_floor(const Control& control) const;
  /// The eta whose noise floor is this risk.
  [[nodiscard]] double eta_for_floor(double exponent, double risk) const;
  /// The eta from which q grows without bound. It is finite only at a = 1.
  [[nodiscard]] double stability_limit(double exponent) const;

  /// For the library's solvers.
  [[nodiscard]] const detail::ModeSystem& system() const { return *system_; }

private:
  std::shared_ptr<const detail::ModeSystem> system_;
};

} // namespace bbpflow
