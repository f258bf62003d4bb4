#pragma once

#include "bbpflow/model/frame_state.hpp"

#include <cstdint>
#include <utility>
#include <variant>

namespace bbpflow {

/// Weights with independent N(0, scale^2 / d) entries.
struct RandomStart {
  Teacher teacher;
  Index dim = 0;
  Index width = 0;
  double scale = 1;

  /// One replica's state, at a cost free of d: M is Gaussian and L a Bartlett factor.
  [[nodiscard]] FrameState draw(std::uint64_t seed, Index replica = 0) const;
};

/// Where replicas begin: each at its own random state, or all at a given one.
class Start {
public:
  Start(RandomStart random) : source_(std::move(random)) {} // NOLINT(*-explicit-constructor)
  Start(FrameState state) : source_(std::move(state)) {}    // NOLINT(*-explicit-constructor)

  [[nodiscard]] bool is_random() const { return std::holds_alternative<RandomStart>(source_); }
  /// Null for a given state.
  [[nodiscard]] const RandomStart* random() const { return std::get_if<RandomStart>(&source_); }
  [[nodiscard]] FrameState state(std::uint64_t seed, Index replica = 0) const;

private:
  std::variant<RandomStart, FrameState> source_;
};

} // namespace bbpflow
