#include "longtail/torch/orthogonalizer.hpp"

#include "core/backend.hpp"
#include "model/polynomial_filter.hpp"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

namespace bbpflow::detail {
namespace {

template <class Scalar>
class TorchAlgebra final : public Algebra<Scalar> {
public:
  using Mat = View<Scalar>;

  explicit TorchAlgebra(const at::TensorOptions& options) : options_(options) {}

  Buffer<Scalar> allocate(Index rows, Index cols) override {
    const auto owner = std::make_shared<at::Tensor>(at::zeros({rows, cols}, options_));
    return {{owner->template data_ptr<Scalar>(), rows, cols, cols}, owner};
  }
  void combine(Scalar alpha, Mat x, Scalar beta, Mat y) override {
    tensor(y).copy_(beta == 0 ? alpha * tensor(x) : (beta * tensor(y)).add_(tensor(x), alpha));
  }
  void transpose(Mat from, Mat to) override { tensor(to).copy_(tensor(from).t()); }
  Scalar squared_norm(Mat x) override { return tensor(x).square().sum().template item<Scalar>(); }
  Scalar largest_magnitude(Mat x) override { return tensor(x).abs().max().template item<Scalar>(); }
  void multiply(Mat a, Mat b, Mat c, const Product<Scalar>& form) override {
    tensor(c).addmm_(form.transpose_a ? tensor(a).t() : tensor(a), tensor(b), form.beta,
                     form.alpha);
  }

private:
  [[nodiscard]] at::Tensor tensor(Mat x) const {
    return at::from_blob(x.data, {x.rows, x.cols}, {x.stride, 1}, options_);
  }

  at::TensorOptions options_;
};

template <class Scalar>
class TypedOrthogonalizer final : public Orthogonalizer {
public:
  TypedOrthogonalizer(const at::Tensor& like, Kernels kernels)
      : options_(at::dtype<Scalar>().device(like.device())), sizes_(like.sizes().vec()),
        algebra_(
            like.is_cpu() && kernels == Kernels::fastest
                ? std::unique_ptr<Algebra<Scalar>>(make_cpu_backend<Scalar>(at::get_num_threads()))
                : std::make_unique<TorchAlgebra<Scalar>>(options_)),
        filter_(*algebra_), matrix_(algebra_->allocate(like.size(0), like.numel() / like.size(0))),
        input_(shaped(matrix_)) {
    if (matrix_.rows < matrix_.cols) {
      tall_ = algebra_->allocate(matrix_.cols, matrix_.rows);
    }
  }

  at::Tensor& input() override { return input_; }

  at::Tensor run(int iterations) override {
    const NewtonSchulzFilter filter{iterations};
    require_stable<Scalar>(filter);
    if (tall_.data == nullptr) {
      const auto result = filter_.newton_schulz(filter, matrix_);
      return result ? shaped(*result) : at::Tensor();
    }
    algebra_->transpose(matrix_, tall_);
    const auto result = filter_.newton_schulz(filter, tall_);
    if (result) {
      algebra_->transpose(*result, matrix_);
    }
    return result ? input_ : at::Tensor();
  }

private:
  [[nodiscard]] at::Tensor shaped(View<Scalar> x) const {
    return at::from_blob(x.data, {x.rows, x.cols}, {x.stride, 1}, options_).view(sizes_);
  }

  at::TensorOptions options_;
  std::vector<std::int64_t> sizes_;
  std::unique_ptr<Algebra<Scalar>> algebra_;
  PolynomialFilter<Scalar> filter_;
  Buffer<Scalar> matrix_;
  Buffer<Scalar> tall_; ///< its transpose, if it is wide
  at::Tensor input_;
};

} // namespace

std::unique_ptr<Orthogonalizer> Orthogonalizer::like(const at::Tensor& tensor, Kernels kernels) {
  if (tensor.scalar_type() == at::kDouble) {
    return std::make_unique<TypedOrthogonalizer<double>>(tensor, kernels);
  }
  return std::make_unique<TypedOrthogonalizer<float>>(tensor, kernels);
}

} // namespace bbpflow::detail
