// The right-hand side of the flow, and the norm in which its errors are measured.
#pragma once

#include "dynamics/switching_solver.hpp"
#include "model/matrix_filter.hpp"
#include "model/population_gradient.hpp"
#include "model/row_space.hpp"
#include "model/shape.hpp"

#include <limits>

namespace bbpflow::detail {

template <class Scalar>
class FlowSystem final : public OdeSystem<Scalar> {
public:
  using State = AlignedVector<Scalar>;

  FlowSystem(const FrameState& start, const FlowOptions& options)
      : space_(start), policy_(options.policy), tolerance_(options.tolerance),
        modes_(start.modes()), backend_(make_cpu_backend<Scalar>()),
        gradient_(backend_->allocate(frame_rows(start.dim(), rank(), modes_), rank())),
        population_(*backend_, start.teacher(), start.width(), gradient_.rows, rank()),
        filter_(*backend_, options.filter, rank(),
                std::clamp(10 * options.tolerance, SingularSystem<Scalar>::default_accuracy, 1e-6)),
        start_((gradient_.rows * gradient_.stride) + (64 / sizeof(Scalar))) {
    backend_->upload(fit_rows(space_.factor(), modes_, gradient_.rows), view(start_));
    // A part's errors count against its size, but never against less than it had at the start.
    const Vector& strengths = start.teacher().strengths();
    for (Index part = 0; part <= modes_; ++part) {
      const double learned = static_cast<double>(start.width()) *
                             (part < modes_ ? strengths[part] : strengths.minCoeff());
      least_squared_sizes_.push_back(
          std::clamp<Scalar>(squared_size(start_, part), 1e-200, learned));
    }
  }

  [[nodiscard]] Index rank() const { return space_.factor().cols(); }
  [[nodiscard]] const State& start() const { return start_; }
  [[nodiscard]] const Policy& policy() const { return policy_; }
  [[nodiscard]] Matrix factor(const State& x) const { return backend_->download(view(x)); }
  [[nodiscard]] FrameState state(const Matrix& factor) const { return space_.state(factor); }

  /// For each row, the size against which its errors are measured.
  [[nodiscard]] Vector row_sizes(const State& x) const {
    Vector sizes =
        Vector::Constant(gradient_.rows, std::sqrt(static_cast<double>(squared_scale(x, modes_))));
    for (Index mode = 0; mode < modes_; ++mode) {
      sizes[mode] = std::sqrt(static_cast<double>(squared_scale(x, mode)));
    }
    return sizes;
  }

  /// The policy is read from before `time`, so that a jump there waits for the next step.
  void set_next_breakpoint(double time) { latest_policy_time_ = std::nextafter(time, 0.0); }

  void slope(const State& x, State& out, Scalar time) override {
    const Scalar squared_norm = population_.compute(view(x), gradient_);
    Control control;
    // A trial stage can overshoot wildly. It is rejected below, and no callback should see it.
    const bool sane = squared_norm < 1e88;
    if (sane) {
      control = policy_.at(std::min(static_cast<double>(time), latest_policy_time_),
                           [&] { return state(factor(x)); });
    }
    if (!sane || !filter_.apply(gradient_, control, {.output = -1}, view(out))) {
      out.front() = std::numeric_limits<Scalar>::quiet_NaN();
    }
  }

  /// The worst over each teacher row and the bulk: a mode's exit time hangs on its overlap while
  /// that is still tiny.
  [[nodiscard]] Scalar error_norm(const State& x, const State& error) const override {
    Scalar worst = 0;
    for (Index part = 0; part <= modes_; ++part) {
      const Scalar ratio = squared_size(error, part) / squared_scale(x, part);
      worst = std::isnan(ratio) ? ratio : std::max(worst, ratio);
    }
    return std::sqrt(worst) / tolerance_;
  }

private:
  [[nodiscard]] View<Scalar> view(const State& x) const {
    // NOLINTNEXTLINE(*-const-cast): views carry no constness
    return {const_cast<Scalar*>(x.data()), gradient_.rows, gradient_.cols, gradient_.stride};
  }

  /// Parts 0 to k - 1 are the teacher's rows, and part k is the bulk.
  [[nodiscard]] Scalar squared_size(const State& x, Index part) const {
    return backend_->squared_norm(
        view(x).row_range(part, part < modes_ ? 1 : gradient_.rows - modes_));
  }

  [[nodiscard]] Scalar squared_scale(const State& x, Index part) const {
    return std::max(squared_size(x, part), least_squared_sizes_[part]);
  }

  RowSpace space_;
  Policy policy_;
  Scalar tolerance_;
  Index modes_;
  std::unique_ptr<Backend<Scalar>> backend_;
  Buffer<Scalar> gradient_;
  PopulationGradient<Scalar> population_;
  MatrixFilter<Scalar> filter_;
  State start_;
  std::vector<Scalar> least_squared_sizes_;
  double latest_policy_time_ = HUGE_VAL;
};

/// Bytes that a flow from this state needs.
inline double flow_bytes(const FrameState& start, Precision precision) {
  return (precision == Precision::extended ? 5 : 3) *
         state_bytes(start.dim(), start.width(), start.modes());
}

} // namespace bbpflow::detail
