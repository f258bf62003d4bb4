// What a sweep needs of a theory: a path of steps, its costate, and each step's price.
#pragma once

#include "bbpflow/control/schedules.hpp"

#include <memory>

namespace bbpflow::detail {

class Dynamics {
public:
  using Chooser = std::function<double(Index step)>;

  virtual ~Dynamics() = default;

  /// When each step begins, and then the end.
  [[nodiscard]] const Vector& times() const { return times_; }
  [[nodiscard]] Index steps() const { return times_.size() - 1; }
  /// When a step reads a schedule.
  [[nodiscard]] virtual double sample_time(Index step) const = 0;

  /// Returns the cost, which is infinite if the path diverges. The chooser may look at its step's
  /// state.
  virtual double forward(const Chooser& choose) = 0;
  /// The cost's derivative in each step's exponent, along the last path.
  virtual Vector backward() = 0;
  /// After that: the step's result at another exponent, times the costate, up to a constant.
  virtual double price(Index step, double exponent) = 0;

  virtual Denoiser denoiser(Index step) = 0;
  /// mu_i^2 (1 - r_i).
  virtual Vector outstanding(Index step) = 0;

protected:
  explicit Dynamics(Vector times) : times_(std::move(times)) {}

private:
  Vector times_;
};

/// The problem must outlive them. The first cuts each interval between knots into `substeps`.
[[nodiscard]] std::unique_ptr<Dynamics> volterra_dynamics(const ControlProblem& problem,
                                                          const std::vector<double>& knots,
                                                          Index substeps, double bandwidth);
[[nodiscard]] std::unique_ptr<Dynamics> mean_field_dynamics(const ControlProblem& problem,
                                                            const DenoiserOptions& denoiser);
/// That a sweep can take; none if the student is too wide.
[[nodiscard]] Index most_mean_field_steps(Index width, Index modes);

[[nodiscard]] Vector outstanding(const FrameState& state);

/// A situation that builds its denoiser at most once.
[[nodiscard]] Situation situation(const Teacher& teacher, std::function<Denoiser()> denoiser,
                                  std::function<Vector()> outstanding,
                                  std::function<double(double)> price);

} // namespace bbpflow::detail
