#pragma once

#include "core/backend.hpp"
#include "simulate/layout.hpp"
#include "simulate/sample_order.hpp"
#include "simulate/trainer.hpp"

#include <limits>

namespace bbpflow::detail {

/// The empirical gradient (2.4), streamed over blocks of samples.
///
/// With inputs Z in the frame and A = diag(residuals) Z Y, it is (2/(P B)) Z^T A inside the frame.
/// Outside, the inputs are independent of A, so the gradient there is Gaussian with column
/// covariance A^T A = F^T F. Up to a rotation that equals T F, with T a Bartlett factor.
template <class Scalar>
class BatchGradient {
public:
  BatchGradient(Backend<Scalar>& backend, const FrameState& start, const Vector& strengths,
                const Layout& layout, SampleOrder order)
      : backend_(backend), layout_(layout), order_(std::move(order)), batch_(order_.batch()),
        outside_dim_(start.dim() - layout.frame_rows), width_(static_cast<Scalar>(start.width())),
        strengths_(strengths.begin(), strengths.end()),
        inputs_(backend.allocate(layout.frame_rows, layout.block)),
        stack_(backend.allocate(covariance_rows() + layout.block, layout.rank)),
        bartlett_(backend.allocate(layout.outside_rows, std::min(batch_, layout.rank))),
        by_cholesky_(batch_ >= layout.rank) {}

  /// `weights` has the frame's rows, and `gradient` also those outside it.
  void compute(Index batch_number, View<Scalar> weights, View<Scalar> gradient) {
    order_.begin_batch(batch_number);
    compute_again(weights, gradient);
  }

  /// On the last batch, at other weights. Only the direct engine has all of that batch.
  void compute_again(View<Scalar> weights, View<Scalar> gradient) {
    const View<Scalar> inside = gradient.row_range(0, layout_.frame_rows);
    accumulate(weights, inside);
    if (layout_.outside_rows == 0) {
      return;
    }

    // Cholesky of A^T A is the fast way to F but squares the condition number. Where that would
    // lose half the digits, the batch is drawn again for a QR factorisation, block by block.
    const View<Scalar> factor = stack_.row_range(0, bartlett_.cols);
    if (by_cholesky_ && !(backend_.cholesky(factor) && is_well_conditioned(factor, 1))) {
      by_cholesky_ = false;
      accumulate(weights, inside);
    } else if (!by_cholesky_) {
      by_cholesky_ = batch_ >= layout_.rank && is_well_conditioned(factor, 4);
    }
    backend_.fill_bartlett(bartlett_, order_.stream(Purpose::outside_noise), outside_dim_);
    backend_.multiply(bartlett_, factor, gradient.row_range(inside.rows, layout_.outside_rows),
                      {.alpha = normalisation()});
  }

  void save(Snapshot& snapshot) const {
    snapshot.by_cholesky = by_cholesky_;
    snapshot.sample_order = order_.permutation();
  }

  bool restore(const Snapshot& snapshot) {
    const bool fits = snapshot.sample_order.size() == order_.permutation().size();
    if (fits) {
      by_cholesky_ = snapshot.by_cholesky;
      order_.set_permutation(snapshot.sample_order);
    }
    return fits;
  }

private:
  [[nodiscard]] Index covariance_rows() const {
    return layout_.outside_rows > 0 ? layout_.rank : 0;
  }
  [[nodiscard]] Scalar normalisation() const { return 2 / (width_ * static_cast<Scalar>(batch_)); }

  bool is_well_conditioned(View<Scalar> factor, Scalar safety) {
    return backend_.smallest_pivot(factor) >=
           safety * std::sqrt(std::numeric_limits<Scalar>::epsilon());
  }

  /// Leaves the gradient in `inside`, and A^T A or F at the top of the stack.
  void accumulate(View<Scalar> weights, View<Scalar> inside) {
    const View<Scalar> top = stack_.row_range(0, covariance_rows());
    for (Index first = 0; first < batch_; first += layout_.block) {
      const Index count = std::min(layout_.block, batch_ - first);
      const Index kept = by_cholesky_ ? top.rows : std::min(first, top.rows);
      const View<Scalar> inputs = inputs_.col_range(0, count);
      const View<Scalar> weighted = stack_.row_range(kept, count);
      const Scalar so_far = first == 0 ? 0 : 1;

      backend_.fill_normal(inputs, order_.stream(Purpose::batch), order_.samples().from(first));
      backend_.multiply(inputs, weights, weighted, {.transpose_a = true});
      backend_.weight_by_residuals(weighted, inputs, strengths_, width_);
      backend_.multiply(inputs, weighted, inside, {.alpha = normalisation(), .beta = so_far});
      if (top.rows > 0 && by_cholesky_) {
        backend_.multiply(weighted, weighted, top,
                          {.transpose_a = true, .symmetric = true, .beta = so_far});
      } else if (top.rows > 0) {
        backend_.triangularize(stack_.row_range(0, kept + count));
      }
    }
  }

  Backend<Scalar>& backend_;
  Layout layout_;
  SampleOrder order_;
  Index batch_;
  Index outside_dim_;
  Scalar width_;
  std::vector<Scalar> strengths_;
  Buffer<Scalar> inputs_; ///< one sample to a column
  Buffer<Scalar> stack_;  ///< A^T A or F, above one block of A
  Buffer<Scalar> bartlett_;
  bool by_cholesky_;
};

} // namespace bbpflow::detail
