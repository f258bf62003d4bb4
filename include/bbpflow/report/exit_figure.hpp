#pragma once

#include "bbpflow/experiments/exits.hpp"

#include <filesystem>
#include <string>
#include <vector>

namespace bbpflow {

struct FigureOptions {
  std::vector<std::string> formats = {"png"}; ///< of png, pdf and svg
  std::string title;                          ///< shown as typed
  bool log_time = false;
};

/// Throws on an unknown format, so that a caller can find out before a long computation.
void validate(const FigureOptions& options);

/// The names of every file that the two functions below may write.
[[nodiscard]] std::vector<std::string> exit_report_files();

/// Writes the comparison's tables, and the gnuplot script exits.gp that draws them.
void write_exit_report(const ExitComparison& comparison, const std::filesystem::path& folder,
                       const FigureOptions& options = {});

/// Runs gnuplot on that script, which makes exits.png and the other formats asked for.
void draw_exit_figure(const std::filesystem::path& folder);

} // namespace bbpflow
