#include "simulate/trainer.hpp"

#include "core/require.hpp"
#include "model/matrix_filter.hpp"
#include "model/row_space.hpp"
#include "model/shape.hpp"
#include "simulate/batch_gradient.hpp"

namespace bbpflow::detail {
namespace {

/// Says of a batch's number whether its step goes through the filter.
std::function<bool(Index)> filtered_batches(const SimulationOptions& options, Index replica) {
  return [promo = options.promo, seed = options.seed, first = options.first_batch, replica](
             Index batch) { return !promo || promo->orthogonalizes(batch - first, seed, replica); };
}

template <class Scalar>
class TypedTrainer final : public Trainer {
public:
  TypedTrainer(std::shared_ptr<Backend<Scalar>> backend, const FrameState& start,
               const SimulationOptions& options, Index number)
      : backend_(std::move(backend)), space_(start),
        layout_(layout_for(start, space_.factor().cols(), options)), modes_(start.modes()),
        unit_(weight_unit(start.teacher())), momentum_(static_cast<Scalar>(options.momentum)),
        nesterov_(options.nesterov), weight_decay_(options.weight_decay),
        sam_radius_(static_cast<Scalar>(options.sam_radius / unit_)),
        filters_(filtered_batches(options, number)),
        frame_(backend_->allocate(layout_.rows(), (momentum_ > 0 ? 2 : 1) * layout_.rank)),
        gradient_(backend_->allocate(layout_.rows(), layout_.rank)),
        uphill_(backend_->allocate(sam_radius_ > 0 ? layout_.rows() : 0, layout_.rank)),
        batch_gradient_(*backend_, start, start.teacher().strengths() / (unit_ * unit_), layout_,
                        {options, number}),
        filter_(*backend_, options.filter, layout_.rank) {
    const Index rows = std::min(space_.factor().rows(), modes_ + layout_.rank);
    backend_->upload(fit_rows(space_.factor(), modes_, rows) / unit_, weights().row_range(0, rows));
    largest_squared_norm_ =
        blow_up_size(start.teacher(), start.width(), start.factor().squaredNorm()) /
        (unit_ * unit_);
  }

  bool step(Index batch_number, const Control& control) override {
    if (layout_.rank == 0) {
      return true; // W = 0 has no gradient
    }
    backend_->rejoin();
    batch_gradient_.compute(batch_number, weights().row_range(0, layout_.frame_rows), gradient_);
    if (sam_radius_ > 0) {
      backend_->normalize(gradient_);
      backend_->combine(1, weights(), 0, uphill_);
      backend_->combine(sam_radius_, gradient_, 1, uphill_);
      batch_gradient_.compute_again(uphill_, gradient_);
    }
    if (momentum_ > 0) {
      const View<Scalar> velocity = frame_.col_range(layout_.rank, layout_.rank);
      backend_->combine(1 - momentum_, gradient_, momentum_, velocity);
      backend_->combine(nesterov_ ? momentum_ : 1, velocity, nesterov_ ? 1 - momentum_ : 0,
                        gradient_);
    }
    const FilterScaling scaling{.input = unit_ * unit_ * unit_,
                                .output = -control.eta / unit_,
                                .keep = 1 - (control.eta * weight_decay_)};
    if (!(filters_(batch_number) ? filter_.apply(gradient_, control, scaling, weights())
                                 : filter_.pass(gradient_, scaling, weights()))) {
      return false;
    }
    if (layout_.outside_rows > 0) {
      // Rotate the frame so that it again holds everything, and the rows outside it are zero.
      backend_->triangularize(frame_.row_range(modes_, frame_.rows - modes_));
    }
    return backend_->squared_norm(weights()) <= largest_squared_norm_;
  }

  // Only the frame factor leaves the back end, however many rows the weights have.
  [[nodiscard]] FrameState state() override {
    View<Scalar> factor = weights().row_range(0, layout_.frame_rows);
    if (factor.rows > modes_ + layout_.rank) {
      const View<Scalar> copy = gradient_.row_range(0, factor.rows);
      backend_->combine(1, factor, 0, copy);
      backend_->triangularize(copy.row_range(modes_, copy.rows - modes_));
      factor = copy.row_range(0, modes_ + layout_.rank);
    }
    return space_.state(unit_ * backend_->download(factor));
  }

  [[nodiscard]] Student student() override {
    const FrameState frame = state();
    if (layout_.frame_rows < frame.dim()) {
      return frame;
    }
    return {frame.teacher(), frame.dim(), space_.expand(unit_ * backend_->download(weights()))};
  }

  void save(Snapshot& snapshot) override {
    snapshot.frame = backend_->download(frame_);
    batch_gradient_.save(snapshot);
  }

  bool restore(const Snapshot& snapshot) override {
    const bool fits = snapshot.frame.rows() == frame_.rows &&
                      snapshot.frame.cols() == frame_.cols && batch_gradient_.restore(snapshot);
    if (fits) {
      backend_->upload(snapshot.frame, frame_);
    }
    return fits;
  }

private:
  [[nodiscard]] View<Scalar> weights() const { return frame_.col_range(0, layout_.rank); }

  std::shared_ptr<Backend<Scalar>> backend_;
  RowSpace space_;
  Layout layout_;
  Index modes_;
  double unit_;
  Scalar momentum_;
  bool nesterov_;
  double weight_decay_;
  Scalar sam_radius_;
  std::function<bool(Index)> filters_;
  double largest_squared_norm_;
  Buffer<Scalar> frame_; ///< the weights, and beside them any momentum buffer
  Buffer<Scalar> gradient_;
  Buffer<Scalar> uphill_; ///< where SAM takes its second gradient
  BatchGradient<Scalar> batch_gradient_;
  MatrixFilter<Scalar> filter_;
};

} // namespace

std::unique_ptr<Trainer> make_trainer(const FrameState& start, const SimulationOptions& options,
                                      Index number, const AnyBackend& backend) {
  require_between("replica", number, 0, most_replicas - 1);
  validate(start, options);
  return std::visit(
      [&]<class Scalar>(const std::shared_ptr<Backend<Scalar>>& typed) -> std::unique_ptr<Trainer> {
        return std::make_unique<TypedTrainer<Scalar>>(typed, start, options, number);
      },
      backend);
}

} // namespace bbpflow::detail
