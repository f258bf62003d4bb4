#pragma once

#include "bbpflow/longtail/architecture.hpp"

#include <ATen/Tensor.h>
#include <ATen/core/Generator.h>

namespace bbpflow::detail {

/// An MLP or a ResNet, whichever its layers describe.
class Network {
public:
  /// What the batch norms use and keep.
  enum class Pass {
    training,  ///< the batch's statistics, which join the running ones
    repeat,    ///< the batch's, which do not
    evaluation ///< the running ones
  };

  Network(const std::vector<Layer>& layers, std::uint64_t seed, at::Device device);

  /// From images, as batch x channel x row x column.
  [[nodiscard]] at::Tensor logits(const at::Tensor& images, Pass pass) const;

  /// Layer by layer: the weights, any batch norm's scale, and the bias.
  [[nodiscard]] std::vector<at::Tensor> parameters() const;
  /// Those, and the running statistics.
  [[nodiscard]] std::vector<at::Tensor> tensors() const;
  /// Draws the last layer anew, and returns its parameters.
  std::vector<at::Tensor> renew_classifier();

private:
  struct Unit {
    Layer layer;
    at::Tensor weights; ///< a kernel, or inputs x outputs
    at::Tensor bias;
    at::Tensor scale; ///< this and the rest belong to a convolution's batch norm
    at::Tensor mean;
    at::Tensor variance;

    [[nodiscard]] at::Tensor dense(const at::Tensor& x) const;
    [[nodiscard]] at::Tensor convolve(const at::Tensor& x, Pass pass) const;
  };

  [[nodiscard]] at::Tensor features(const at::Tensor& images, Pass pass) const;
  [[nodiscard]] Unit draw(const Layer& layer, at::Generator& generator) const;

  std::uint64_t seed_;
  at::Device device_;
  std::vector<Unit> units_;
};

} // namespace bbpflow::detail
