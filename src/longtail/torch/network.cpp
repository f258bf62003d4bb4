#include "longtail/torch/network.hpp"

#include "longtail/torch/dense_product.hpp"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <numbers>

namespace bbpflow::detail {
namespace {

/// Where the block halves the image, every other pixel, between new channels of zeros.
at::Tensor shortcut(const at::Tensor& x, const Layer& layer) {
  if (layer.stride == 1) {
    return x;
  }
  const Index zeros = (layer.outputs - x.size(1)) / 2;
  return at::constant_pad_nd(x.slice(2, 0, x.size(2), 2).slice(3, 0, x.size(3), 2),
                             {0, 0, 0, 0, zeros, zeros});
}

} // namespace

Network::Network(const std::vector<Layer>& layers, std::uint64_t seed, at::Device device)
    : seed_(seed), device_(device) {
  at::Generator generator = at::make_generator<at::CPUGeneratorImpl>(seed);
  for (const Layer& layer : layers) {
    units_.push_back(draw(layer, generator));
  }
}

// Dense layers start as PyTorch's do, and convolutions by He's rule.
Network::Unit Network::draw(const Layer& layer, at::Generator& generator) const {
  const auto parameter = [&](const at::Tensor& x) { return x.to(device_).requires_grad_(); };
  const auto blank = [](at::IntArrayRef sizes) { return at::zeros(sizes, at::kFloat); };
  const double size = 1 / std::sqrt(layer.inputs);
  if (layer.stride == 0) {
    return {layer, parameter(blank({layer.inputs, layer.outputs}).uniform_(-size, size, generator)),
            parameter(blank(layer.outputs).uniform_(-size, size, generator))};
  }
  return {layer,
          parameter(blank({layer.outputs, layer.inputs / 9, 3, 3})
                        .normal_(0, std::numbers::sqrt2 * size, generator)),
          parameter(blank(layer.outputs)),
          parameter(blank(layer.outputs) + 1),
          blank(layer.outputs).to(device_),
          blank(layer.outputs).to(device_) + 1};
}

at::Tensor Network::Unit::dense(const at::Tensor& x) const {
  return dense_product(x, weights).add_(bias);
}

at::Tensor Network::Unit::convolve(const at::Tensor& x, Pass pass) const {
  // Channels last is the faster order for convolutions.
  const at::Tensor y = at::conv2d(x, weights, {}, layer.stride, at::IntArrayRef{1})
                           .contiguous(at::MemoryFormat::ChannelsLast);
  return at::batch_norm(y, scale, bias, mean, variance, pass != Pass::evaluation,
                        /*momentum=*/pass == Pass::training ? 0.1 : 0, /*eps=*/1e-5,
                        /*cudnn_enabled=*/true);
}

at::Tensor Network::features(const at::Tensor& images, Pass pass) const {
  const std::size_t hidden = units_.size() - 1;
  if (units_.front().layer.stride == 0) {
    at::Tensor x = images.flatten(1);
    for (std::size_t i = 0; i < hidden; ++i) {
      x = units_[i].dense(x).relu_();
    }
    return x;
  }
  at::Tensor x = units_.front().convolve(images, pass).relu_();
  for (std::size_t i = 1; i < hidden; i += 2) {
    const at::Tensor inner = units_[i].convolve(x, pass).relu_();
    x = units_[i + 1].convolve(inner, pass).add_(shortcut(x, units_[i].layer)).relu_();
  }
  return x.mean({2, 3});
}

at::Tensor Network::logits(const at::Tensor& images, Pass pass) const {
  return units_.back().dense(features(images, pass));
}

std::vector<at::Tensor> Network::tensors() const {
  std::vector<at::Tensor> all;
  for (const Unit& unit : units_) {
    all.insert(all.end(), {unit.weights, unit.scale, unit.bias, unit.mean, unit.variance});
  }
  std::erase_if(all, [](const at::Tensor& x) { return !x.defined(); });
  return all;
}

std::vector<at::Tensor> Network::parameters() const {
  std::vector<at::Tensor> all = tensors();
  std::erase_if(all, [](const at::Tensor& x) { return !x.requires_grad(); });
  return all;
}

std::vector<at::Tensor> Network::renew_classifier() {
  at::Generator generator = at::make_generator<at::CPUGeneratorImpl>(seed_ + 1);
  Unit& last = units_.back();
  last = draw(last.layer, generator);
  return {last.weights, last.bias};
}

} // namespace bbpflow::detail
