#pragma once

#include "bbpflow/core/error.hpp"
#include "bbpflow/core/matrix.hpp"

#include <fmt/core.h>

namespace bbpflow::detail {

/// Counts the replicas that diverge, and remembers the earliest.
class DivergenceTally {
public:
  void add(const Status& status, Index steps) {
    ++replicas_;
    if (!status.ok() && (count_++ == 0 || steps < earliest_step_)) {
      earliest_step_ = steps;
      earliest_message_ = status.message;
    }
  }

  [[nodiscard]] Index count() const { return count_; }

  [[nodiscard]] Status status() const {
    if (count_ == 0) {
      return {};
    }
    return {Status::Code::diverged, fmt::format("{} of {} replicas diverged. The earliest: {}",
                                                count_, replicas_, earliest_message_)};
  }

private:
  Index replicas_ = 0;
  Index count_ = 0;
  Index earliest_step_ = 0;
  std::string earliest_message_;
};

} // namespace bbpflow::detail
