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
      earliest_ = status;
    }
  }

  [[nodiscard]] Index count() const { return count_; }

  [[nodiscard]] Status status() const {
    if (count_ == 0) {
      return {};
    }
    return {earliest_.code,
            fmt::format("{} of {} replicas {}. The earliest: {}", count_, replicas_,
                        earliest_.code == Status::Code::diverged ? "diverged" : "failed",
                        earliest_.message)};
  }

private:
  Index replicas_ = 0;
  Index count_ = 0;
  Index earliest_step_ = 0;
  Status earliest_;
};

} // namespace bbpflow::detail
