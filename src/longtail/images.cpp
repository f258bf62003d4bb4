#include "bbpflow/longtail/images.hpp"

#include "core/require.hpp"
#include "core/resources.hpp"

#include <boost/endian/conversion.hpp>
#include <zlib.h>

#include <algorithm>
#include <memory>

namespace bbpflow {
namespace {

using detail::require;
using Bytes = std::vector<std::uint8_t>;
using Path = std::filesystem::path;

/// zlib passes a plain file through.
Bytes read_gunzipped(const Path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  require(file != nullptr, path.string(), "cannot be read: {}",
          std::generic_category().message(errno));
  Bytes bytes;
  Bytes chunk(1 << 20);
  for (int count = 0; (count = gzread(file.get(), chunk.data(), chunk.size())) > 0;) {
    detail::require_memory(4 * static_cast<double>(bytes.size()), path.string() + " is too large");
    bytes.insert(bytes.end(), chunk.begin(), chunk.begin() + count);
  }
  int error = Z_OK;
  gzerror(file.get(), &error);
  require(error == Z_OK, path.string(), "is truncated or damaged; fetch it again");
  return bytes;
}

struct IdxArray {
  std::vector<Index> shape;
  Bytes values;
};

IdxArray read_idx(const Path& folder, const std::string& stem, std::uint8_t axes) {
  const std::string name = fmt::format("{}-idx{}-ubyte", stem, axes);
  const Path path = folder / (exists(folder / name) ? name : name + ".gz");
  Bytes bytes = read_gunzipped(path);
  const Index head = 4 * (Index{axes} + 1);
  require(std::ssize(bytes) >= head && boost::endian::load_big_u32(bytes.data()) == 0x800U + axes,
          path.string(), "is not an IDX file of {}", axes == 1 ? "labels" : "grey images");
  std::vector<Index> shape;
  double size = 1;
  for (Index offset = 4; offset < head; offset += 4) {
    size *= static_cast<double>(shape.emplace_back(boost::endian::load_big_u32(&bytes[offset])));
  }
  bytes.erase(bytes.begin(), bytes.begin() + head);
  const auto held = static_cast<double>(bytes.size());
  require(size > 0 && size == held, path.string(),
          "{}: its header promises {} bytes, and it has {}",
          size > held ? "is truncated" : "is damaged", size, held);
  return {std::move(shape), std::move(bytes)};
}

std::pair<ImageShape, Images> read_idx_split(const Path& folder, const std::string& split) {
  IdxArray images = read_idx(folder, split + "-images", 3);
  const IdxArray labels = read_idx(folder, split + "-labels", 1);
  require(images.shape[0] == labels.shape[0], folder.string(),
          "its {} files hold {} images, but {} labels", split, images.shape[0], labels.shape[0]);
  return {{1, images.shape[1], images.shape[2]},
          {std::move(images.values), {labels.values.begin(), labels.values.end()}}};
}

ImageData read_idx_folder(const Path& folder) {
  auto [shape, train] = read_idx_split(folder, "train");
  auto [test_shape, test] = read_idx_split(folder, "t10k");
  require(shape == test_shape, folder.string(), "its training and test images differ in size");
  const Index classes = 1 + std::max(std::ranges::max(train.labels), std::ranges::max(test.labels));
  return {shape, classes, std::move(train), std::move(test)};
}

constexpr ImageShape cifar_shape{3, 32, 32};

/// A record is a label and an image. CIFAR-100 puts a coarse label first.
Images read_cifar(const std::vector<Path>& files, Index classes) {
  const Index head = classes == 100 ? 2 : 1;
  const Index record = head + cifar_shape.size();
  Images images;
  for (const Path& path : files) {
    const Bytes bytes = read_gunzipped(path);
    require(!bytes.empty() && std::ssize(bytes) % record == 0, path.string(),
            "is truncated, or is not CIFAR-{}'s binary version: its {} bytes are not whole records "
            "of {}",
            classes, bytes.size(), record);
    require(file_size(path) == file_size(files.front()), path.string(),
            "differs in length from {}, so one of them is truncated",
            files.front().filename().string());
    for (auto next = bytes.begin(); next != bytes.end(); next += record) {
      const Index label = next[head - 1];
      require(label < classes, path.string(), "is not of CIFAR-{}: record {} has the label {}",
              classes, ((next - bytes.begin()) / record) + 1, label);
      images.labels.push_back(label);
      images.pixels.insert(images.pixels.end(), next + head, next + record);
    }
  }
  return images;
}

} // namespace

ImageData read_images(const Path& folder) {
  require(is_directory(folder), "data", "{} is not a folder", folder.string());
  if (exists(folder / "data_batch_1.bin")) {
    std::vector<Path> batches;
    for (int number = 1; number <= 5; ++number) {
      batches.push_back(folder / fmt::format("data_batch_{}.bin", number));
    }
    return {cifar_shape, 10, read_cifar(batches, 10), read_cifar({folder / "test_batch.bin"}, 10)};
  }
  if (exists(folder / "train.bin")) {
    return {cifar_shape, 100, read_cifar({folder / "train.bin"}, 100),
            read_cifar({folder / "test.bin"}, 100)};
  }
  require(
      exists(folder / "train-images-idx3-ubyte") || exists(folder / "train-images-idx3-ubyte.gz"),
      "data",
      "{} holds none of train-images-idx3-ubyte[.gz], data_batch_1.bin and train.bin; of CIFAR, "
      "unpack the binary version, not Python's, and name the folder with those files",
      folder.string());
  return read_idx_folder(folder);
}

} // namespace bbpflow
