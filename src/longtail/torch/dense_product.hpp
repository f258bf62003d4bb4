#pragma once

#include <ATen/Tensor.h>

namespace bbpflow::detail {

/// The matrix product a b, differentiable to any order. In float on the CPU it uses the core's
/// kernel, which is faster than a BLAS on these shapes and sums in one fixed order.
[[nodiscard]] at::Tensor dense_product(const at::Tensor& a, const at::Tensor& b);

} // namespace bbpflow::detail
