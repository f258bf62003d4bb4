// An adaptive solver for systems whose Jacobian has real eigenvalues: Odeint's Dormand-Prince
// while accuracy limits the step, Runge-Kutta-Chebyshev while stability would.
#pragma once

#include "bbpflow/dynamics/flow.hpp"
#include "core/aligned_vector.hpp"

#include <memory>

namespace bbpflow::detail {

template <class Scalar>
class OdeSystem {
public:
  using State = AlignedVector<Scalar>;

  virtual ~OdeSystem() = default;
  virtual void slope(const State& x, State& out, Scalar time) = 0;
  /// The size of an error in x, in units of the tolerance.
  [[nodiscard]] virtual Scalar error_norm(const State& x, const State& error) const = 0;
};

template <class Scalar>
class SwitchingSolver {
public:
  using State = AlignedVector<Scalar>;

  /// The system must outlive the solver.
  SwitchingSolver(OdeSystem<Scalar>& system, const State& start);
  SwitchingSolver(const SwitchingSolver&) = delete;
  SwitchingSolver& operator=(const SwitchingSolver&) = delete;
  ~SwitchingSolver();

  /// Takes one accepted step towards `end`. False if no step large enough to count is accepted.
  bool advance(Scalar end);
  /// Call where the system jumps: the next step evaluates its first slope afresh.
  void forget_slope() { has_slope_ = false; }

  [[nodiscard]] Scalar time() const { return now_.time; }
  [[nodiscard]] const State& state() const { return now_.x; }
  /// The state at any time within the last step.
  [[nodiscard]] State state_at(Scalar time) const;
  /// The last estimate of the Jacobian's largest eigenvalue magnitude.
  [[nodiscard]] Scalar spectral_radius() const { return radius_; }
  [[nodiscard]] const FlowWork& work() const { return work_; }

private:
  struct Point {
    Scalar time = 0;
    State x;
    State slope;
  };
  struct Steppers;

  void evaluate(const State& x, State& slope, Scalar time);
  void estimate_radius();
  void choose_method();
  Scalar attempt(Scalar step);

  OdeSystem<Scalar>& system_;
  std::unique_ptr<Steppers> steppers_;
  Point now_;
  Point before_;
  Point trial_;
  State error_;
  State stiff_direction_;
  bool has_slope_ = false;
  bool stiff_ = false;
  Scalar step_ = 0;
  Scalar radius_ = 0;
  Index steps_to_review_ = 0;
  Index review_interval_ = 0;
  Index steps_with_method_ = 0;
  Index evaluations_at_estimate_ = 0;
  FlowWork work_;
};

} // namespace bbpflow::detail
