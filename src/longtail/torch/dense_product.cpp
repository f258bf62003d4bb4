#include "longtail/torch/dense_product.hpp"

#include "core/backend.hpp"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

namespace bbpflow::detail {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// The kernel reads whole cache lines of b and of the result.
constexpr Index floats_in_line = 16;

View<float> view_of(const at::Tensor& x) {
  return {x.data_ptr<float>(), x.size(0), x.size(1), x.stride(0)};
}

at::Tensor in_whole_lines(Index rows, Index cols) {
  const Index spare = -cols & (floats_in_line - 1);
  return spare == 0 ? at::empty({rows, cols}, at::kFloat)
                    : at::zeros({rows, cols + spare}, at::kFloat).narrow(1, 0, cols);
}

bool is_transposed(const at::Tensor& x) {
  return !x.is_contiguous() && x.stride(0) == 1;
}

at::Tensor product_by_kernel(const at::Tensor& a, const at::Tensor& b) {
  const auto kernels = make_cpu_backend<float>(at::get_num_threads());
  at::Tensor right = b;
  if (is_transposed(b)) {
    right = in_whole_lines(b.size(0), b.size(1));
    kernels->transpose(view_of(b.t()), view_of(right));
  } else if (!b.is_contiguous() || b.size(1) % floats_in_line != 0) {
    right = in_whole_lines(b.size(0), b.size(1)).copy_(b);
  }
  const at::Tensor left = is_transposed(a) ? a.t() : a.contiguous();
  const at::Tensor result = in_whole_lines(a.size(0), b.size(1));
  kernels->multiply(view_of(left), view_of(right), view_of(result),
                    {.transpose_a = is_transposed(a)});
  return result.is_view() ? result.clone(at::MemoryFormat::Contiguous) : result;
}

struct DenseProduct : torch::autograd::Function<DenseProduct> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& a, const at::Tensor& b) {
    context->save_for_backward({a, b});
    return product_by_kernel(a, b);
  }

  static variable_list backward(AutogradContext* context, const variable_list& slopes) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& a = saved[0];
    const at::Tensor& b = saved[1];
    return {a.requires_grad() ? dense_product(slopes[0], b.t()) : at::Tensor(),
            b.requires_grad() ? dense_product(a.t(), slopes[0]) : at::Tensor()};
  }
};

} // namespace

at::Tensor dense_product(const at::Tensor& a, const at::Tensor& b) {
  if (!a.is_cpu() || a.scalar_type() != at::kFloat) {
    return at::mm(a, b);
  }
  return at::GradMode::is_enabled() ? DenseProduct::apply(a, b) : product_by_kernel(a, b);
}

} // namespace bbpflow::detail
