#pragma once

#include "bbpflow/core/matrix.hpp"

#include <cstdint>
#include <filesystem>
#include <vector>

namespace bbpflow {

struct ImageShape {
  Index channels = 0;
  Index height = 0;
  Index width = 0;

  [[nodiscard]] Index size() const { return channels * height * width; }
  bool operator==(const ImageShape&) const = default;
};

struct Images {
  std::vector<std::uint8_t> pixels; ///< by image, channel, row and column
  std::vector<Index> labels;        ///< from zero
};

struct ImageData {
  ImageShape shape;
  Index classes = 0;
  Images train;
  Images test;
};

/// From a folder with the four IDX files of MNIST or Fashion-MNIST, gzipped or not, or with the
/// binary version of CIFAR-10 or CIFAR-100.
[[nodiscard]] ImageData read_images(const std::filesystem::path& folder);

} // namespace bbpflow
