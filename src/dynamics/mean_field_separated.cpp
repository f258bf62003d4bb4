// The mean-field map on a separated state. E is a 2 x 2 block for each neuron, and V is the
// identity.
#include "dynamics/mean_field_map.hpp"
#include "model/noise_equivalent.hpp"
#include "model/shape.hpp"

#include <span>

namespace bbpflow::detail {
namespace {

using Array = Eigen::ArrayXd;

class SeparatedMap final : public MeanFieldMap {
public:
  SeparatedMap(const SeparatedState& start, const MeanFieldOptions& options)
      : options_(options), teacher_(start.teacher()), dim_(start.dim()),
        width_(static_cast<double>(start.width())), learned_(teacher_.strongest(start.width())),
        strengths_(Array::Zero(start.width())), aligned_(strengths_), bulk_(start.bulk()) {
    const std::span learned(std::as_const(learned_));
    strengths_.head(learners()) = teacher_.strengths()(learned);
    aligned_.head(learners()) = start.aligned();
    Vector missed = teacher_.strengths();
    missed(learned).setZero();
    missed_sum_ = missed.sum();
    missed_squares_ = missed.squaredNorm();
    blow_up_ = blow_up_size(teacher_, start.width(), squared_norm());
    measure();
  }

  std::optional<double> step(const Control& control) override {
    const Array pull = 2 / width_ * (2 * (aligned_.square() + bulk_.square()) / width_ + trace_);
    const Array along = (pull - 4 / width_ * strengths_) * aligned_;
    const Array across = pull * bulk_;
    const MomentFactors mix = moment_factors(trace_, risk_, dim_, bulk_.size(), options_.batch);
    const Array variances = (mix.gradient * along + mix.mixed * aligned_).square() +
                            (mix.gradient * across + mix.mixed * bulk_).square() +
                            mix.weights * mix.weights * (aligned_.square() + bulk_.square());
    const FilterGains gains = filter_gains({variances, dim_, options_.batch}, control.exponent,
                                           options_.eps * options_.eps);

    const Array rate = control.eta * gains.mean;
    const Array noise = (control.eta * control.eta * variances * gains.square.array() -
                         (rate * along).square() - (rate * across).square())
                            .max(0);
    aligned_ -= rate * along;
    bulk_ = ((bulk_ - rate * across).square() + noise).sqrt();
    measure();
    return squared_norm() <= blow_up_ ? std::optional(noise.sum()) : std::nullopt;
  }

  [[nodiscard]] double risk() const override { return risk_; }

  [[nodiscard]] Vector overlaps() const override {
    const Array shares = (aligned_ != 0).select((1 + (bulk_ / aligned_).square()).inverse(), 0);
    Vector overlaps = Vector::Zero(teacher_.modes());
    overlaps(std::span(learned_)) = shares.head(learners());
    return overlaps;
  }

  [[nodiscard]] Vector alignments() const override { return aligned_.head(learners()).square(); }

  [[nodiscard]] FrameState state() const override {
    return SeparatedState(teacher_, dim_, aligned_.head(learners()), bulk_).frame();
  }

private:
  [[nodiscard]] Index learners() const { return std::ssize(learned_); }
  [[nodiscard]] double squared_norm() const { return (aligned_.square() + bulk_.square()).sum(); }

  void measure() {
    const auto inside = aligned_.square() / width_;
    const auto outside = bulk_.square() / width_;
    trace_ = (inside - strengths_ + outside).sum() - missed_sum_;
    risk_ = ((inside - strengths_).square() + 2 * inside * outside + outside.square()).sum() +
            missed_squares_ + (trace_ * trace_ / 2);
  }

  const MeanFieldOptions& options_;
  Teacher teacher_;
  Index dim_;
  double width_;
  std::vector<Index> learned_; ///< each neuron's mode
  Array strengths_;            ///< of those modes; like the next, zero for a neuron without one
  Array aligned_;
  Array bulk_;
  double missed_sum_ = 0; ///< over the strengths of the other modes
  double missed_squares_ = 0;
  double blow_up_ = 0;
  double trace_ = 0;
  double risk_ = 0;
};

} // namespace

std::unique_ptr<MeanFieldMap> make_map(const SeparatedState& start,
                                       const MeanFieldOptions& options) {
  return std::make_unique<SeparatedMap>(start, options);
}

} // namespace bbpflow::detail
