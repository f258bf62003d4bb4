#include "bbpflow/longtail/architecture.hpp"

#include "core/require.hpp"

namespace bbpflow {
namespace {

std::vector<Layer> feature_layers(const Mlp& network, const ImageShape& shape) {
  detail::require(network.hidden.size() <= 1000, "hidden", "may list at most 1000 layers");
  std::vector<Layer> layers;
  Index inputs = shape.size();
  for (const Index width : network.hidden) {
    detail::require_between("hidden", width, 1, 1'000'000);
    layers.push_back({width, std::exchange(inputs, width)});
  }
  return layers;
}

/// A stem, then three stages of 16, 32 and 64 channels, of which the last two halve the image.
std::vector<Layer> feature_layers(const ResNet& network, ImageShape shape) {
  detail::require(network.depth >= 8 && network.depth <= 1202 && network.depth % 6 == 2, "model",
                  "a ResNet's depth is 8, 14, 20, 26, 32 and so on to 1202, but not {}",
                  network.depth);
  std::vector<Layer> layers;
  const auto convolve = [&](Index channels, Index stride) {
    const Index inputs = 9 * shape.channels;
    shape = {channels, (shape.height + stride - 1) / stride, (shape.width + stride - 1) / stride};
    layers.push_back({channels, inputs, shape.height * shape.width, stride});
  };
  convolve(16, 1);
  for (const Index channels : {16, 32, 64}) {
    for (Index layer = 0; layer < network.depth / 3; ++layer) {
      convolve(channels, channels == shape.channels ? 1 : 2);
    }
  }
  return layers;
}

} // namespace

std::vector<Layer> layers_of(const Architecture& architecture, const ImageShape& shape,
                             Index classes) {
  std::vector<Layer> layers =
      std::visit([&](const auto& network) { return feature_layers(network, shape); }, architecture);
  layers.push_back({classes, layers.empty() ? shape.size() : layers.back().outputs});
  return layers;
}

Overhead estimate_overhead(const Layer& layer, Index batch, int iterations) {
  detail::require_positive("batch", static_cast<double>(batch));
  const double per_side =
      iterations / (static_cast<double>(batch) * static_cast<double>(layer.positions));
  const double of_step = per_side * static_cast<double>(layer.inputs);
  return {3 * of_step, of_step,
          per_side * static_cast<double>(std::min(layer.inputs, layer.outputs))};
}

} // namespace bbpflow
