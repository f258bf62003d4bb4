// What is kept of one path: its record once it has ended, and a checkpoint before that.
#pragma once

#include "experiments/watch.hpp"
#include "simulate/trainer.hpp"

namespace bbpflow::detail {

struct PathRecord {
  /// For each report that a simulation reached: the step, the time, the risk and each r_i.
  std::vector<Vector> curve;
  PathExits exits;
  Status status;
  Index steps = 0;
};

/// One line, from which every number is read back exactly.
[[nodiscard]] std::string format_record(const PathRecord& record);
[[nodiscard]] PathRecord parse_record(std::string_view text);

struct Checkpoint {
  Snapshot replica;
  std::vector<Vector> curve;
  Watch::Memory watch;
};

[[nodiscard]] std::string format_checkpoint(const Checkpoint& checkpoint);
/// Nothing if the bytes are damaged.
[[nodiscard]] std::optional<Checkpoint> parse_checkpoint(std::string_view bytes);

} // namespace bbpflow::detail
