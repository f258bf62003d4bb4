#pragma once

#include "longtail/learner.hpp"

#include <span>

namespace bbpflow::detail {

struct Stream;

inline constexpr Index evaluation_batch = 512;

template <class Visit>
void for_each_chunk(std::span<const Index> places, Index size, const Visit& visit) {
  for (Index first = 0; first < std::ssize(places); first += size) {
    visit(places.subspan(first, std::min(size, std::ssize(places) - first)));
  }
}

/// The first images of each class, in falling numbers, and the whole test set. It numbers the
/// classes from the commonest on, and makes batches whose channels are standardised over its
/// training images.
class LongTailedSet {
public:
  LongTailedSet(const ImageData& data, const LongTailOptions& options);

  [[nodiscard]] const ImageData& data() const { return data_; }
  [[nodiscard]] const std::vector<Index>& labels() const { return labels_; }
  [[nodiscard]] const std::vector<Index>& counts() const { return counts_; }
  [[nodiscard]] Index size() const { return size_; }

  // Images go by their places in the data.
  [[nodiscard]] std::span<const Index> members(Index rank) const { return members_[rank]; }
  /// Each training image once.
  [[nodiscard]] std::vector<Index> shuffled(Stream stream) const;
  /// As many, drawn from every class alike.
  [[nodiscard]] std::vector<Index> balanced(Stream stream) const;

  /// With a stream, each is cropped and flipped at random.
  void fill(const Images& from, std::span<const Index> places, const Stream* augmentation,
            ImageBatch& batch) const;

private:
  void measure_channels();

  const ImageData& data_;
  std::vector<Index> labels_;
  std::vector<Index> ranks_; ///< of each label
  std::vector<Index> counts_;
  std::vector<std::vector<Index>> members_;
  Index size_ = 0;
  std::vector<float> scales_; ///< a channel's byte x becomes scale x + offset
  std::vector<float> offsets_;
};

} // namespace bbpflow::detail
