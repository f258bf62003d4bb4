#include "bbpflow/simulate/replica.hpp"

#include "core/require.hpp"
#include "core/resources.hpp"
#include "model/matrix_filter.hpp"
#include "model/row_space.hpp"
#include "simulate/batch_gradient.hpp"

namespace bbpflow {

class Replica::Trainer {
public:
  virtual ~Trainer() = default;
  /// False if the weights have blown up.
  virtual bool step(Index batch_number, Control control) = 0;
  [[nodiscard]] virtual FrameState state() const = 0;
};

namespace {

using detail::View;

/// A power of two near the size of learned weights. Working in it keeps any units of mu inside the
/// range of float.
double weight_unit(const Teacher& teacher) {
  return std::ldexp(1.0, std::ilogb(std::sqrt(teacher.strengths().maxCoeff())));
}

/// The training step of both engines, on any back end.
template <class Scalar>
class TypedTrainer final : public Replica::Trainer {
public:
  TypedTrainer(std::unique_ptr<detail::Backend<Scalar>> backend, const FrameState& start,
               const SimulationOptions& options, Index number)
      : backend_(std::move(backend)), space_(start),
        layout_(detail::layout_for(start, space_.factor().cols(), options)), modes_(start.modes()),
        unit_(weight_unit(start.teacher())), momentum_(static_cast<Scalar>(options.momentum)),
        nesterov_(options.nesterov), weight_decay_(options.weight_decay),
        frame_(backend_->allocate(layout_.rows(), (momentum_ > 0 ? 2 : 1) * layout_.rank)),
        gradient_(backend_->allocate(layout_.rows(), layout_.rank)),
        batch_gradient_(*backend_, start, start.teacher().strengths() / (unit_ * unit_), layout_,
                        options, number),
        filter_(*backend_, options.filter, layout_.rows(), layout_.rank) {
    const Index rows = std::min(space_.factor().rows(), modes_ + layout_.rank);
    backend_->upload(detail::fit_rows(space_.factor(), modes_, rows) / unit_,
                     weights().row_range(0, rows));
    const double learned = static_cast<double>(start.width()) * start.teacher().strengths().sum();
    constexpr double blow_up = 1e6;
    largest_squared_norm_ =
        blow_up * std::max(learned, start.factor().squaredNorm()) / (unit_ * unit_);
  }

  bool step(Index batch_number, Control control) override {
    if (layout_.rank == 0) {
      return true; // W = 0 has no gradient
    }
    batch_gradient_.compute(batch_number, weights().row_range(0, layout_.frame_rows), gradient_);
    if (momentum_ > 0) {
      const View<Scalar> velocity = frame_.col_range(layout_.rank, layout_.rank);
      backend_->combine(1 - momentum_, gradient_, momentum_, velocity);
      backend_->combine(nesterov_ ? momentum_ : 1, velocity, nesterov_ ? 1 - momentum_ : 0,
                        gradient_);
    }
    const detail::FilterScaling scaling{.input = unit_ * unit_ * unit_,
                                        .output = -control.eta / unit_,
                                        .keep = 1 - (control.eta * weight_decay_)};
    if (!filter_.apply(gradient_, control.exponent, scaling, weights())) {
      return false;
    }
    if (layout_.outside_rows > 0) {
      // Rotate the frame so that it again holds everything, and the rows outside it are zero.
      backend_->triangularize(frame_.row_range(modes_, frame_.rows - modes_));
    }
    return backend_->squared_norm(weights()) <= largest_squared_norm_;
  }

  [[nodiscard]] FrameState state() const override {
    return space_.state(unit_ * backend_->download(weights().row_range(0, layout_.frame_rows)));
  }

private:
  [[nodiscard]] View<Scalar> weights() const { return frame_.col_range(0, layout_.rank); }

  std::unique_ptr<detail::Backend<Scalar>> backend_;
  detail::RowSpace space_;
  detail::Layout layout_;
  Index modes_;
  double unit_;
  Scalar momentum_;
  bool nesterov_;
  double weight_decay_;
  double largest_squared_norm_;
  detail::Buffer<Scalar> frame_; ///< the weights, and beside them any momentum buffer
  detail::Buffer<Scalar> gradient_;
  detail::BatchGradient<Scalar> batch_gradient_;
  detail::MatrixFilter<Scalar> filter_;
};

} // namespace

Replica::Replica(const FrameState& start, const SimulationOptions& options, Index number)
    : policy_(options.policy), number_(number), first_batch_(options.first_batch) {
  detail::require_between("replica", number, 0, detail::most_replicas - 1);
  const double bytes = detail::validate(start, options);
  const int threads = detail::plan_threads(options.threads, 1, bytes).threads_per_replica;
  if (options.precision == Precision::float32) {
    trainer_ = std::make_unique<TypedTrainer<float>>(detail::make_cpu_backend<float>(threads),
                                                     start, options, number);
  } else {
    trainer_ = std::make_unique<TypedTrainer<double>>(detail::make_cpu_backend<double>(threads),
                                                      start, options, number);
  }
}

Replica::Replica(Replica&& other) noexcept = default;
Replica& Replica::operator=(Replica&& other) noexcept = default;
Replica::~Replica() = default;

bool Replica::step() {
  if (!status_.ok()) {
    return false;
  }
  const Index batch_number = first_batch_ + steps_;
  detail::require_between("steps", batch_number + 1, 0, detail::most_steps);
  // Sums of step sizes fall a rounding error short of a schedule's round times.
  const Control control = policy_.at(time() * (1 + 1e-14), [this] { return state(); });
  ++steps_;
  time_ += control.eta;
  if (!trainer_->step(batch_number, control)) {
    status_ = {Status::Code::diverged,
               fmt::format("replica {} diverged at step {} (t = {:.6g}); reduce eta from {}",
                           number_ + 1, steps_, time(), control.eta)};
  }
  return status_.ok();
}

FrameState Replica::state() const {
  if (!status_.ok()) {
    throw ComputationFailed(status_.message);
  }
  return trainer_->state();
}

} // namespace bbpflow
