#include "bbpflow/longtail/loss_hessian.hpp"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

namespace bbpflow {
namespace {

using Tensors = std::vector<at::Tensor>;

/// Its graph is kept, for the second derivative.
Tensors gradient_of(const std::function<at::Tensor()>& term, const Tensors& parameters) {
  const at::AutoGradMode with_gradients(true);
  return torch::autograd::grad({term()}, parameters, {}, /*retain_graph=*/true,
                               /*create_graph=*/true, /*allow_unused=*/true);
}

at::Tensor window(const Vector& vector, Index first, const at::Tensor& like) {
  return at::from_blob(const_cast<double*>(vector.data()) + first, like.sizes(), at::kDouble);
}

Index total_size(const Tensors& tensors) {
  Index size = 0;
  for (const at::Tensor& tensor : tensors) {
    size += tensor.numel();
  }
  return size;
}

/// The derivative of <gradient, x>.
Vector hessian_product(const Tensors& gradient, const Tensors& parameters, const Vector& x) {
  if (x.size() != total_size(parameters)) {
    throw InvalidInput("vector", "needs one entry for each of the parameters' numbers");
  }
  Tensors outputs;
  Tensors weights;
  Index first = 0;
  for (std::size_t i = 0; i < parameters.size(); first += parameters[i++].numel()) {
    if (gradient[i].defined() && gradient[i].requires_grad()) {
      outputs.push_back(gradient[i]);
      weights.push_back(window(x, first, parameters[i]).to(parameters[i].options()));
    }
  }
  if (outputs.empty()) {
    return Vector::Zero(x.size());
  }
  Tensors product = torch::autograd::grad(outputs, parameters, weights, /*retain_graph=*/true,
                                          /*create_graph=*/false, /*allow_unused=*/true);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    product[i] = product[i].defined() ? product[i] : at::zeros_like(parameters[i]);
  }
  return flattened(product);
}

} // namespace

Vector flattened(const Tensors& tensors) {
  Vector flat(total_size(tensors));
  Index first = 0;
  for (const at::Tensor& tensor : tensors) {
    window(flat, first, tensor).copy_(tensor.detach());
    first += tensor.numel();
  }
  return flat;
}

SymmetricOperator loss_hessian(Tensors parameters, std::vector<std::function<at::Tensor()>> terms) {
  const Index size = total_size(parameters);
  if (terms.size() == 1) {
    return {size, [gradient = gradient_of(terms[0], parameters), parameters](const Vector& x) {
              return hessian_product(gradient, parameters, x);
            }};
  }
  return {size, [parameters = std::move(parameters), terms = std::move(terms)](const Vector& x) {
            Vector sum = Vector::Zero(x.size());
            for (const auto& term : terms) {
              sum += hessian_product(gradient_of(term, parameters), parameters, x);
            }
            return sum;
          }};
}

} // namespace bbpflow
