// The mode equations are stiff, and their Jacobian is diagonal but for one term through q. So a
// linearly implicit Euler step costs O(nodes), and extrapolating it gives any order. Odeint's
// implicit steppers take only a dense Jacobian.
#pragma once

#include "bbpflow/volterra/solve.hpp"
#include "volterra/mode_system.hpp"

namespace bbpflow::detail {

struct ModeSolverOptions {
  bool in_tau = false; ///< or else the independent variable is the flow time
  double tolerance = 1e-8;
  bool with_own_terms = false; ///< puts back what a mode adds to its own gradient, to first order
};

/// The system and the policy must outlive it.
template <class Scalar>
class ModeSolver {
public:
  using Array = Eigen::Array<Scalar, Eigen::Dynamic, 1>;

  ModeSolver(const ModeSystem& system, const Policy& policy, const ModeSolverOptions& options);

  /// Takes one step, which ends no later than `end`. False if status() says it cannot.
  bool advance(double end);
  /// Takes as many as it needs.
  bool reach(double end);
  /// One step of this length and order, whatever its error.
  void force_step(double length, int order);

  [[nodiscard]] double position() const { return static_cast<double>(position_); }
  [[nodiscard]] double time() const { return options_.in_tau ? other_clock() : position(); }
  [[nodiscard]] double tau() const { return options_.in_tau ? position() : other_clock(); }
  [[nodiscard]] double risk() const { return static_cast<double>(risk_); }
  [[nodiscard]] Vector survival() const { return state_.head(nodes_).template cast<double>(); }
  [[nodiscard]] Vector response() const {
    return state_.segment(nodes_, nodes_).template cast<double>();
  }
  /// The largest share of a chi_i that one step of training removes here.
  [[nodiscard]] double contraction();

  [[nodiscard]] const Status& status() const { return status_; }
  [[nodiscard]] Index evaluations() const { return evaluations_; }

private:
  [[nodiscard]] double other_clock() const { return static_cast<double>(state_[2 * nodes_]); }
  /// Sets slope_, and returns the factor that takes drift_ to the decay rates.
  Scalar evaluate(double time, const Array& state, Scalar risk);
  void load_coefficients(double exponent, const Array& state, Scalar risk);
  void linearize();
  /// Fills in one more row of the tableau. False if the risk leaves its range.
  bool extrapolate(Scalar length, int row, double latest);
  [[nodiscard]] Scalar error() const;
  void accept(Scalar length);

  const ModeSystem* system_;
  const Policy* policy_;
  ModeSolverOptions options_;
  NodeCoefficients coefficients_;
  Index nodes_;
  int rows_;

  Scalar position_ = 0;
  Array state_;   ///< A, N and the other clock
  Array weights_; ///< of those in q
  Scalar risk_;
  Scalar length_ = 0; ///< proposed for the next step
  int tries_ = 0;     ///< since it last reached an end
  Status status_;
  Index evaluations_ = 0;

  Array drift_;
  Array volatility_;
  double loaded_exponent_ = -1;
  Array slope_;
  Array rates_;    ///< minus the Jacobian's diagonal
  Array coupling_; ///< the derivative of the slope in log q
  Array damping_;
  Array pull_;
  Array trial_;
  std::vector<Array> tableau_; ///< its last row, from the highest order down
};

extern template class ModeSolver<double>;
extern template class ModeSolver<long double>;

} // namespace bbpflow::detail
