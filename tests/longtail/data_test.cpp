#include "core/random.hpp"
#include "longtail/long_tailed_set.hpp"
#include "support/image_files.hpp"

#include <zlib.h>

#include <numeric>
#include <set>

using namespace bbpflow;
using namespace bbpflow::test;

namespace {

bool same_images(const ImageData& a, const ImageData& b) {
  return a.shape == b.shape && a.classes == b.classes && a.train.pixels == b.train.pixels &&
         a.train.labels == b.train.labels && a.test.pixels == b.test.pixels &&
         a.test.labels == b.test.labels;
}

void gzip_in_place(const std::filesystem::path& path) {
  const std::string bytes = read_file(path);
  gzFile file = gzopen((path.string() + ".gz").c_str(), "wb");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
  remove(path);
}

void cut_short(const std::filesystem::path& path, std::uintmax_t bytes) {
  resize_file(path, file_size(path) - bytes);
}

/// The moves (down, right, mirrored) that make `seen` of `image`, with `black` moving in.
std::vector<std::array<Index, 3>> moves_between(const float* image, const float* seen,
                                                const ImageShape& shape, float black) {
  std::vector<std::array<Index, 3>> moves;
  for (Index move = 0; move < 162; ++move) {
    const auto [down, right, mirrored] = std::array{(move % 9) - 4, (move / 9 % 9) - 4, move / 81};
    bool fits = true;
    for (Index i = 0; i < shape.size(); ++i) {
      const Index row = (i / shape.width) + down;
      const Index col =
          (mirrored == 1 ? shape.width - 1 - (i % shape.width) : i % shape.width) + right;
      const bool inside = row >= 0 && row < shape.height && col >= 0 && col < shape.width;
      fits = fits && seen[i] == (inside ? image[(row * shape.width) + col] : black);
    }
    if (fits) {
      moves.push_back({down, right, mirrored});
    }
  }
  return moves;
}

} // namespace

TEST_SUITE_BEGIN("longtail");

TEST_CASE("IDX and CIFAR files are read back whole") {
  const Scratch scratch;
  const ImageData grey = noisy_data({1, 5, 7}, 4, 70, 3);
  write_idx_files(grey, scratch / "idx");
  CHECK(same_images(read_images(scratch / "idx"), grey));
  gzip_in_place(scratch / "idx/train-images-idx3-ubyte");
  gzip_in_place(scratch / "idx/t10k-labels-idx1-ubyte");
  CHECK(same_images(read_images(scratch / "idx"), grey));
  for (const Index classes : {10, 100}) {
    const ImageData colour = noisy_data({3, 32, 32}, classes, 2, 1);
    write_cifar_files(colour, scratch / std::to_string(classes));
    CHECK(same_images(read_images(scratch / std::to_string(classes)), colour));
  }
}

TEST_CASE("a truncated or wrong image file is named, with the cause") {
  Scratch scratch;
  const auto folder = scratch / "";
  CHECK_REFUSED(read_images(scratch / "absent"), "is not a folder");
  scratch.write("data_batch_1", "a pickle");
  CHECK_REFUSED(read_images(folder), "binary version, not Python's");

  SUBCASE("CIFAR") {
    const ImageData data = noisy_data({3, 32, 32}, 10, 2, 1);
    write_cifar_files(data, folder);
    cut_short(scratch / "test_batch.bin", 1);
    CHECK_REFUSED(read_images(folder), "test_batch.bin: is truncated");
    cut_short(scratch / "data_batch_4.bin", 3073);
    CHECK_REFUSED(read_images(folder), "data_batch_4.bin: differs in length");
    scratch.write("data_batch_3.bin", cifar_file(data.train, 0, 4, true));
    CHECK_REFUSED(read_images(folder), "is not CIFAR-10's binary version");
    scratch.write("data_batch_2.bin", std::string(std::size_t{4} * 3073, 'x'));
    CHECK_REFUSED(read_images(folder), "record 1 has the label 120");
    remove(scratch / "data_batch_2.bin");
    CHECK_REFUSED(read_images(folder), "data_batch_2.bin: cannot be read");
  }
  SUBCASE("IDX") {
    const ImageData data = noisy_data({1, 5, 7}, 4, 9, 3);
    write_idx_files(data, folder);
    scratch.write("t10k-labels-idx1-ubyte", idx_file({36}, data.train.labels));
    CHECK_REFUSED(read_images(folder), "12 images, but 36 labels");
    scratch.write("t10k-images-idx3-ubyte", idx_file({12}, data.test.labels));
    CHECK_REFUSED(read_images(folder), "is not an IDX file of grey images");
    cut_short(scratch / "train-labels-idx1-ubyte", 1);
    CHECK_REFUSED(read_images(folder), "is truncated: its header promises 36 bytes");
    gzip_in_place(scratch / "train-images-idx3-ubyte");
    cut_short(scratch / "train-images-idx3-ubyte.gz", 3);
    CHECK_REFUSED(read_images(folder), "train-images-idx3-ubyte.gz: is truncated or damaged");
  }
}

TEST_CASE("fuzzed IDX files are refused, or give whole images") {
  Random random;
  const Scratch scratch;
  const ImageData data = noisy_data({1, 2, 2}, 3, 2, 1);
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    write_idx_files(data, scratch / "");
    const auto path =
        scratch / (trial % 2 == 0 ? "train-images-idx3-ubyte" : "t10k-labels-idx1-ubyte");
    std::string bytes = read_file(path);
    bytes[random.between(0, std::ssize(bytes) - 1)] = static_cast<char>(random.between(0, 255));
    write_file(path, bytes.substr(0, trial % 5 == 0 ? random.between(0, 20) : bytes.size()));
    try {
      const ImageData read = read_images(scratch / "");
      const detail::LongTailedSet set(read, {.imbalance = 1});
      CHECK(set.size() == 6);
    } catch (const InvalidInput&) {
      ++refused;
    }
  }
  CHECK(refused > 100);
  CHECK(refused < 300);
}

TEST_CASE("the imbalance profile, the groups and the losses' constants") {
  const std::vector<Index> counts = class_counts(10, 5000, 100);
  const std::vector<Index> hundred = class_counts(100, 500, 100);
  CHECK(std::reduce(counts.begin(), counts.end()) == 12406);
  CHECK(std::reduce(hundred.begin(), hundred.end()) == 10847);
  CHECK(counts.back() == 50);
  CHECK_REFUSED(class_counts(10, 50, 100), "class 9 of 10 with no samples");

  CHECK(distance(group_means(Vector::LinSpaced(10, 1, 10)), list({2, 5, 8.5, 5.5})) < 1e-14);
  CHECK(distance(group_means(Vector::LinSpaced(100, 1, 100)), list({15.5, 45.5, 80.5, 50.5})) <
        1e-12);
  // 1, 2/3 and 4/7, over their mean.
  CHECK(distance(class_balanced_weights({1, 2, 3}, 0.5), list({63, 42, 36}) / 47) < 1e-14);
  CHECK(class_balanced_weights(counts, 0).isOnes());
  CHECK(distance(logit_shifts({3, 1}, 2), list({std::log(9.0 / 16), std::log(1.0 / 16)})) < 1e-14);
  CHECK_REFUSED(logit_shifts({3, 0}, 1), "class 1 has no samples");
}

TEST_CASE("the overhead estimates, and the ResNets' sizes") {
  const Overhead example = estimate_overhead({512, Index{512} * 9, 49}, 256, 5);
  CHECK(std::round(100 * example.of_forward_pass) == 551);
  CHECK(std::floor(100 * example.of_step) == 183);
  CHECK(relative_error(example.on_shorter_side, example.of_step / 9) < 1e-14);
  CHECK(estimate_overhead({10, 64}, 32, 5).of_forward_pass == 30);

  Index parameters = 0;
  const std::vector<Layer> layers = layers_of(ResNet{32}, {3, 32, 32}, 10);
  for (const Layer& layer : layers) {
    parameters += layer.outputs * (layer.inputs + (layer.stride > 0 ? 2 : 1));
  }
  CHECK(layers.size() == 32);
  CHECK(parameters == 464154);
  CHECK(layers[30].positions == 64);
  CHECK_REFUSED(layers_of(ResNet{18}, {3, 32, 32}, 10), "not 18");
}

TEST_CASE("a long-tailed set takes falling numbers of each class, standardised") {
  ImageData data = noisy_data({2, 3, 3}, 5, 40, 1);
  const detail::LongTailedSet set(data,
                                  {.imbalance = 16, .largest_class = 32, .class_order = seed()});
  CHECK(set.counts() == std::vector<Index>{32, 16, 8, 4, 2});
  CHECK(std::ranges::is_permutation(set.labels(), std::vector<Index>{0, 1, 2, 3, 4}));
  const std::vector<Index> order = set.shuffled({seed()});
  CHECK(std::set(order.begin(), order.end()).size() == 62);
  CHECK(order != set.shuffled({.seed = seed(), .step = 1}));

  detail::ImageBatch batch;
  set.fill(data.train, order, nullptr, batch);
  Vector drawn = Vector::Zero(5);
  for (Index i = 0; i < 62; ++i) {
    CHECK(set.labels()[batch.labels[i]] == data.train.labels[order[i]]);
    drawn[batch.labels[i]] += 1;
  }
  CHECK(drawn == list({32, 16, 8, 4, 2}));
  const Eigen::Map<const Eigen::ArrayXXf> pixels(batch.pixels.data(), 18, 62);
  for (const Index first : {0, 9}) {
    CHECK(std::abs(pixels.middleRows(first, 9).mean()) < 1e-5);
    CHECK(std::abs(pixels.middleRows(first, 9).square().mean() - 1) < 1e-5);
  }

  drawn.setZero();
  for (std::uint32_t epoch = 0; epoch < 100; ++epoch) {
    for (const Index place : set.balanced({.seed = seed(), .step = epoch})) {
      drawn[data.train.labels[place]] += 1;
    }
  }
  CHECK(distance(drawn, Vector::Constant(5, 1240)) < 5 * std::sqrt(6200 * 0.2 * 0.8));

  CHECK_REFUSED(detail::LongTailedSet(data, {.imbalance = 2, .largest_class = 41}),
                "the data has 40");
  std::ranges::replace(data.train.labels, 3, 2);
  CHECK_REFUSED(detail::LongTailedSet(data, {}), "the label 3 has no training images");
}

TEST_CASE("augmentation shifts by up to four pixels, and mirrors") {
  ImageData data = noisy_data({1, 7, 9}, 3, 1, 1);
  std::ranges::fill(data.test.pixels, 0);
  const detail::LongTailedSet set(data, {.imbalance = 1});
  const std::vector<Index> first(2500, 0); // misses one of 162 moves with chance 3e-5
  const detail::Stream stream{seed()};
  detail::ImageBatch black;
  detail::ImageBatch plain;
  detail::ImageBatch moved;
  set.fill(data.test, std::span(first).first(1), nullptr, black);
  set.fill(data.train, std::span(first).first(1), nullptr, plain);
  set.fill(data.train, first, &stream, moved);
  std::set<std::array<Index, 3>> seen;
  for (Index i = 0; i < std::ssize(first); ++i) {
    const auto moves =
        moves_between(plain.pixels.data(), &moved.pixels[i * 63], data.shape, black.pixels[0]);
    REQUIRE(moves.size() == 1);
    seen.insert(moves[0]);
  }
  CHECK(seen.size() == 162);
}
