// The networks, and what orthogonalising their updates costs.
#pragma once

#include "bbpflow/longtail/images.hpp"

#include <variant>

namespace bbpflow {

/// Dense layers with ReLU between them.
struct Mlp {
  std::vector<Index> hidden{128, 128};
};

/// He, Zhang, Ren and Sun's network for CIFAR (2016), whose shortcuts have no weights.
struct ResNet {
  Index depth = 32; ///< 6n + 2
};

using Architecture = std::variant<Mlp, ResNet>;

/// A weight matrix, or a 3 x 3 convolution flattened to one.
struct Layer {
  Index outputs = 0;   ///< m
  Index inputs = 0;    ///< n, which for a convolution is C_in k^2
  Index positions = 1; ///< H_out W_out
  Index stride = 0;    ///< of a convolution; zero for a dense layer
};

[[nodiscard]] std::vector<Layer> layers_of(const Architecture& architecture,
                                           const ImageShape& shape, Index classes);

/// The operations of Newton-Schulz rounds, as shares of a layer's own.
struct Overhead {
  double of_forward_pass = 0; ///< 3 T n / L with L = B positions: the long-tail paper's (6) and (7)
  double of_step = 0;         ///< a third of that, as in its text
  double on_shorter_side = 0; ///< of a step, with the Gram matrix on the shorter side, as here
};

[[nodiscard]] Overhead estimate_overhead(const Layer& layer, Index batch, int iterations);

} // namespace bbpflow
