// Small image sets, and the files that hold them.
#pragma once

#include "support/testing.hpp"

namespace bbpflow::test {

/// Each class brightens its own pixels, under noise. The labels come by turns.
inline Images noisy_images(const ImageShape& shape, Index classes, Index each, Random& random) {
  Images images;
  for (Index i = 0; i < classes * each; ++i) {
    images.labels.push_back(i % classes);
    for (Index pixel = 0; pixel < shape.size(); ++pixel) {
      const Index bright = pixel % classes == i % classes ? 80 : 0;
      images.pixels.push_back(static_cast<std::uint8_t>(bright + random.between(0, 175)));
    }
  }
  return images;
}

inline ImageData noisy_data(const ImageShape& shape, Index classes, Index train, Index test) {
  Random random;
  return {shape, classes, noisy_images(shape, classes, train, random),
          noisy_images(shape, classes, test, random)};
}

template <class Values>
std::string idx_file(const std::vector<Index>& shape, const Values& values) {
  std::string bytes{0, 0, 8, static_cast<char>(shape.size())};
  for (const Index size : shape) {
    for (const int shift : {24, 16, 8, 0}) {
      bytes += static_cast<char>(size >> shift);
    }
  }
  return bytes.append(values.begin(), values.end());
}

inline void write_idx_files(const ImageData& data, const std::filesystem::path& folder) {
  for (const auto& [name, images] : {std::pair{"train", &data.train}, {"t10k", &data.test}}) {
    const Index count = std::ssize(images->labels);
    write_file(folder / (name + std::string("-images-idx3-ubyte")),
               idx_file({count, data.shape.height, data.shape.width}, images->pixels));
    write_file(folder / (name + std::string("-labels-idx1-ubyte")),
               idx_file({count}, images->labels));
  }
}

/// Of `count` images from `first` on.
inline std::string cifar_file(const Images& images, Index first, Index count, bool coarse) {
  constexpr Index size = 3072;
  std::string bytes;
  for (Index i = first; i < first + count; ++i) {
    bytes.append(coarse ? 1 : 0, static_cast<char>(images.labels[i] / 5));
    bytes += static_cast<char>(images.labels[i]);
    bytes.append(images.pixels.begin() + (i * size), images.pixels.begin() + ((i + 1) * size));
  }
  return bytes;
}

inline void write_cifar_files(const ImageData& data, const std::filesystem::path& folder) {
  const bool hundred = data.classes == 100;
  const Index files = hundred ? 1 : 5;
  const Index each = std::ssize(data.train.labels) / files;
  for (Index i = 0; i < files; ++i) {
    write_file(folder / (hundred ? "train.bin" : "data_batch_" + std::to_string(i + 1) + ".bin"),
               cifar_file(data.train, i * each, each, hundred));
  }
  write_file(folder / (hundred ? "test.bin" : "test_batch.bin"),
             cifar_file(data.test, 0, std::ssize(data.test.labels), hundred));
}

} // namespace bbpflow::test
