#pragma once

#include "bbpflow/model/frame_state.hpp"

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace bbpflow {

/// A state and where on its path it was taken.
struct SavedState {
  FrameState state;
  double time = 0;
  /// Batches drawn so far. A simulation that resumes from here goes on to new ones.
  Index batches_drawn = 0;
  /// Of the flow that led here, which should resume with the same.
  std::optional<double> eps;
};

/// JSON with Q, M and C, and the factor Y, from which the state is read back exactly.
[[nodiscard]] std::string format_state(const SavedState& saved);

/// Reads that JSON, or one with only "dim", "mu", "Q" and "M". `source` names the text in errors.
[[nodiscard]] SavedState parse_state(std::string_view text, const std::string& source);
[[nodiscard]] SavedState read_state(const std::filesystem::path& path);

} // namespace bbpflow
