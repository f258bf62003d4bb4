// A network's Hessian, for the routines of spectra/operator.hpp. It is part of bbpflow-torch.
#pragma once

#include "bbpflow/spectra/operator.hpp"

#include <ATen/core/ivalue.h> // first, or Clang cannot read LibTorch 1.13 as C++20

namespace bbpflow {

/// The Hessian of the sum of `terms` in the parameters, which are flattened in order and must not
/// change while it is in use. A single term is evaluated once. Several are evaluated in turn for
/// each product, which bounds the memory. Ask float for a tolerance of 1e-5 at best.
[[nodiscard]] SymmetricOperator loss_hessian(std::vector<at::Tensor> parameters,
                                             std::vector<std::function<at::Tensor()>> terms);

/// Tensors end to end, in that order.
[[nodiscard]] Vector flattened(const std::vector<at::Tensor>& tensors);

} // namespace bbpflow
