#include "bbpflow/core/error.hpp"
#include "bbpflow/longtail/optimizers.hpp"

#include <ATen/ATen.h>

namespace bbpflow {
namespace {

/// Moves the weights `radius` along their gradient, for as long as it lives.
class Uphill {
public:
  Uphill(const torch::optim::Optimizer& optimizer, double radius) {
    double norm = 0;
    for (const torch::optim::OptimizerParamGroup& group : optimizer.param_groups()) {
      for (const at::Tensor& weights : group.params()) {
        if (weights.grad().defined()) {
          moved_.emplace_back(weights, weights.detach().clone());
          norm = std::hypot(norm, weights.grad().norm().item<double>());
        }
      }
    }
    for (const auto& [weights, before] : moved_) {
      weights.detach().add_(weights.grad(), norm > 0 ? radius / norm : 0);
    }
  }
  Uphill(const Uphill&) = delete;
  Uphill& operator=(const Uphill&) = delete;
  ~Uphill() {
    for (const auto& [weights, before] : moved_) {
      weights.detach().copy_(before);
    }
  }

private:
  std::vector<std::pair<at::Tensor, at::Tensor>> moved_;
};

} // namespace

torch::Tensor sharpness_aware_step(torch::optim::Optimizer& optimizer,
                                   const torch::optim::Optimizer::LossClosure& closure,
                                   double radius) {
  if (radius < 0 || !std::isfinite(radius)) {
    throw InvalidInput("radius", "must be finite and not negative");
  }
  const at::AutoGradMode with_gradients(true);
  at::Tensor loss = closure();
  {
    const Uphill uphill(optimizer, radius);
    closure();
  }
  optimizer.step();
  return loss;
}

} // namespace bbpflow
