#pragma once

#include <ATen/Tensor.h>

#include <memory>

namespace bbpflow::detail {

/// The core's Newton-Schulz iteration for tensors of one shape, as matrices with a row for each
/// index of the first axis. It works in double on doubles, and otherwise in float.
class Orthogonalizer {
public:
  enum class Kernels { fastest, libtorch };

  /// The fastest kernels are our own on the CPU, and LibTorch's elsewhere.
  static std::unique_ptr<Orthogonalizer> like(const at::Tensor& tensor,
                                              Kernels kernels = Kernels::fastest);
  virtual ~Orthogonalizer() = default;

  /// Where the caller writes the tensor.
  [[nodiscard]] virtual at::Tensor& input() = 0;
  /// The result lasts until input() is written again. It is undefined if the input was not finite.
  [[nodiscard]] virtual at::Tensor run(int iterations) = 0;
};

} // namespace bbpflow::detail
