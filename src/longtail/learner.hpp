// What a comparison needs of LibTorch. Only the module that implements it links to that library.
#pragma once

#include "bbpflow/longtail/comparison.hpp"

#include <memory>

namespace bbpflow::detail {

/// Beyond it a network has diverged. Chance gives the logarithm of the number of classes.
inline constexpr double largest_loss = 1e4;

struct ImageBatch {
  std::vector<float> pixels;        ///< normalised; by image, channel, row and column
  std::vector<std::int64_t> labels; ///< from the commonest class to the rarest
};

struct LearnerPlan {
  const LongTailOptions& options;
  Method method;
  ImageShape shape;
  std::vector<Layer> layers;
  Vector class_weights; ///< empty but for the CB loss
  Vector logit_shifts;  ///< empty but for the LA loss
  Index steps_per_epoch = 0;
  std::uint64_t seed = 0;
};

/// A network with its loss and optimiser, on the thread that made it.
class Learner {
public:
  virtual ~Learner() = default;

  /// One step at this share of the full rate. Returns the loss before it, or NaN if the step fails.
  virtual double train(const ImageBatch& batch, double rate_share) = 0;
  /// From now on train() fits a new classifier to the frozen features, by SGD on cross-entropy.
  virtual void begin_retraining() = 0;

  // These three use the batch norms' running statistics.
  virtual std::vector<std::int64_t> classify(const ImageBatch& batch) = 0;
  /// Of the mean loss over all these images, which are of one class.
  virtual SymmetricOperator hessian(const std::vector<ImageBatch>& batches) = 0;
  /// The gradient, and the same with each matrix orthogonalised.
  virtual std::array<Vector, 2> updates(const ImageBatch& batch) = 0;

  virtual std::string save() = 0;
  virtual void load(const std::string& saved) = 0;
};

/// The module exports this as bbpflow_make_learner.
using MakeLearner = void(const LearnerPlan& plan, std::unique_ptr<Learner>& learner);

} // namespace bbpflow::detail
