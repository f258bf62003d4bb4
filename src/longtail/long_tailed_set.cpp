#include "longtail/long_tailed_set.hpp"

#include "core/random.hpp"
#include "core/require.hpp"

#include <numeric>

namespace bbpflow::detail {
namespace {

constexpr Index crop_padding = 4;

Index draw_below(const Stream& stream, Index sample, Index bound) {
  return static_cast<Index>(uniform_below(stream, static_cast<std::uint32_t>(sample), bound));
}

/// The places of each label's images.
std::vector<std::vector<Index>> by_label(const ImageData& data, const Images& images,
                                         const char* split) {
  require(data.shape.size() > 0 &&
              std::ssize(images.pixels) == std::ssize(images.labels) * data.shape.size(),
          "data", "the {} images do not match their labels and shape", split);
  std::vector<std::vector<Index>> places(data.classes);
  for (Index place = 0; place < std::ssize(images.labels); ++place) {
    require_between("a label", images.labels[place], 0, data.classes - 1);
    places[images.labels[place]].push_back(place);
  }
  for (Index label = 0; label < data.classes; ++label) {
    require(!places[label].empty(), "data", "the class with the label {} has no {} images", label,
            split);
  }
  return places;
}

/// Shifts an image by up to the padding, with black moving in, and may mirror it.
void crop_and_flip(const std::uint8_t* image, const ImageShape& shape, const Stream& stream,
                   Index number, std::vector<std::uint8_t>& moved) {
  constexpr Index shifts = (2 * crop_padding) + 1;
  const Index draw = draw_below(stream, number, 2 * shifts * shifts);
  const Index down = (draw % shifts) - crop_padding;
  const Index right = (draw / shifts % shifts) - crop_padding;
  const Index first = std::max<Index>(0, -right);
  const Index kept = shape.width - std::abs(right);
  moved.assign(shape.size(), 0);
  for (Index line = 0; line < shape.channels * shape.height && kept > 0; ++line) {
    if (const Index row = (line % shape.height) + down; row >= 0 && row < shape.height) {
      std::uint8_t* to = moved.data() + (line * shape.width);
      std::copy_n(image + ((line + down) * shape.width) + first + right, kept, to + first);
      if (draw >= shifts * shifts) {
        std::reverse(to, to + shape.width);
      }
    }
  }
}

} // namespace

LongTailedSet::LongTailedSet(const ImageData& data, const LongTailOptions& options) : data_(data) {
  require(data.classes >= 3 && data.classes <= most_classes, "data",
          "needs from 3 to a million classes, but has {}", data.classes);
  const auto places = by_label(data, data.train, "training");
  by_label(data, data.test, "test");
  labels_.resize(data.classes);
  ranks_.resize(data.classes);
  std::iota(labels_.begin(), labels_.end(), 0);
  if (options.class_order) {
    shuffle_from(labels_, 0, data.classes, {*options.class_order, 0, Purpose::shuffle});
  }
  const Index fewest = std::ssize(std::ranges::min(places, {}, &std::vector<Index>::size));
  counts_ =
      class_counts(data.classes, options.largest_class.value_or(std::min<Index>(5000, fewest)),
                   options.imbalance);
  for (Index rank = 0; rank < data.classes; ++rank) {
    const std::vector<Index>& all = places[labels_[rank]];
    require(counts_[rank] <= std::ssize(all), "largest_class",
            "needs {} images with the label {}, but the data has {}", counts_[rank], labels_[rank],
            all.size());
    ranks_[labels_[rank]] = rank;
    members_.emplace_back(all.begin(), all.begin() + counts_[rank]);
    size_ += counts_[rank];
  }
  measure_channels();
}

void LongTailedSet::measure_channels() {
  const Index plane = data_.shape.height * data_.shape.width;
  for (Index channel = 0; channel < data_.shape.channels; ++channel) {
    std::int64_t sum = 0;
    std::int64_t squares = 0;
    for (const std::vector<Index>& places : members_) {
      for (const Index place : places) {
        const Index first = (place * data_.shape.size()) + (channel * plane);
        for (const std::int64_t value : std::span(data_.train.pixels).subspan(first, plane)) {
          sum += value;
          squares += value * value;
        }
      }
    }
    const auto count = static_cast<double>(size_ * plane);
    const double mean = static_cast<double>(sum) / count;
    const double variance = (static_cast<double>(squares) / count) - (mean * mean);
    const double scale = variance > 0 ? 1 / std::sqrt(variance) : 1;
    scales_.push_back(static_cast<float>(scale));
    offsets_.push_back(static_cast<float>(-mean * scale));
  }
}

std::vector<Index> LongTailedSet::shuffled(Stream stream) const {
  std::vector<Index> order;
  for (const std::vector<Index>& places : members_) {
    order.insert(order.end(), places.begin(), places.end());
  }
  shuffle_from(order, 0, size_, stream);
  return order;
}

std::vector<Index> LongTailedSet::balanced(Stream stream) const {
  std::vector<Index> order(size_);
  for (Index i = 0; i < size_; ++i) {
    const Index rank = draw_below(stream, 2 * i, data_.classes);
    order[i] = members_[rank][draw_below(stream, (2 * i) + 1, counts_[rank])];
  }
  return order;
}

void LongTailedSet::fill(const Images& from, std::span<const Index> places,
                         const Stream* augmentation, ImageBatch& batch) const {
  const ImageShape& shape = data_.shape;
  const Index plane = shape.height * shape.width;
  batch.pixels.resize(places.size() * shape.size());
  batch.labels.clear();
  float* to = batch.pixels.data();
  std::vector<std::uint8_t> moved;
  for (const Index place : places) {
    const std::uint8_t* image = from.pixels.data() + (place * shape.size());
    const Index soon = places[std::min(batch.labels.size() + 2,
                                       places.size() - 1)]; // shuffled images miss the cache
    for (Index byte = 0; byte < shape.size(); byte += 64) {
      __builtin_prefetch(&from.pixels[(soon * shape.size()) + byte]);
    }
    if (augmentation != nullptr) {
      crop_and_flip(image, shape, *augmentation, std::ssize(batch.labels), moved);
      image = moved.data();
    }
    for (Index channel = 0; channel < shape.channels; ++channel, image += plane) {
      to = std::transform(image, image + plane, to,
                          [scale = scales_[channel], offset = offsets_[channel]](float value) {
                            return (scale * value) + offset;
                          });
    }
    batch.labels.push_back(ranks_[from.labels[place]]);
  }
}

} // namespace bbpflow::detail
