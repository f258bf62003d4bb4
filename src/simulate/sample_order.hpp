#pragma once

#include "bbpflow/simulate/replica.hpp"
#include "core/random.hpp"

#include <numeric>
#include <vector>

namespace bbpflow::detail {

/// Says which samples make up each batch. A sample is only an address in a random stream, so not
/// even a reused data set is stored.
class SampleOrder {
public:
  /// A probe draws from streams that training never touches.
  SampleOrder(const SimulationOptions& options, Index replica, bool probing = false)
      : stream_{options.seed, static_cast<std::uint32_t>(replica)}, batch_(options.batch),
        probing_(probing), reused_(options.dataset_size.has_value()),
        numbers_(options.dataset_size.value_or(0)) {
    std::iota(numbers_.begin(), numbers_.end(), 0U);
  }

  /// A data set is shuffled as it is read. A rest smaller than a batch is skipped.
  void begin_batch(Index number) {
    stream_.step = static_cast<std::uint32_t>(number);
    if (reused_) {
      const Index size = std::ssize(numbers_);
      position_ = number % (size / batch_) * batch_;
      shuffle_from(numbers_, position_, batch_, stream(Purpose::shuffle));
    }
  }

  /// This batch's stream for a purpose. A data set's samples are the same at every step.
  [[nodiscard]] Stream stream(Purpose purpose) const {
    if (probing_) {
      purpose = purpose == Purpose::batch ? Purpose::probe : Purpose::probe_noise;
    }
    return {stream_.seed, stream_.replica, purpose,
            reused_ && purpose == Purpose::batch ? 0 : stream_.step};
  }

  [[nodiscard]] Index batch() const { return batch_; }
  /// The numbers of this batch's samples.
  [[nodiscard]] Samples samples() const { return {position_, reused_ ? numbers_.data() : nullptr}; }

  /// Of the data set, as shuffled so far.
  [[nodiscard]] const std::vector<std::uint32_t>& permutation() const { return numbers_; }
  void set_permutation(std::vector<std::uint32_t> numbers) { numbers_ = std::move(numbers); }

private:
  Stream stream_;
  Index batch_;
  bool probing_;
  bool reused_;
  std::vector<std::uint32_t> numbers_;
  Index position_ = 0;
};

} // namespace bbpflow::detail
