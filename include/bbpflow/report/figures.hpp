// A report is a folder of tables, with a gnuplot script that draws them.
#pragma once

#include "bbpflow/experiments/check.hpp"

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

/// Writes the tables of one comparison for each matrix, and the script exits.gp.
void write_exit_report(const std::vector<ExitComparison>& comparisons,
                       const std::filesystem::path& folder, const FigureOptions& options = {});

/// Writes spectrum.json, the tables of the density and the outliers, and the script spectrum.gp.
void write_spectrum_report(const SpectrumComparison& comparison,
                           const std::filesystem::path& folder, const FigureOptions& options = {});

/// Writes check.csv, check.json, the simulated curve, and the script check.gp.
void write_check_report(const CheckReport& report, const std::filesystem::path& folder,
                        const FigureOptions& options = {});

/// Writes figure.gp, which runs your own gnuplot commands in the shared style. The height is in
/// inches.
void write_recipe_script(const std::string& plot, double height,
                         const std::filesystem::path& folder, const FigureOptions& options = {});

/// Runs gnuplot on a report's script, which makes a figure of the same name in each format.
void draw_figure(const std::filesystem::path& script);

/// The names of every file that a report and its script may write.
[[nodiscard]] std::vector<std::string> exit_report_files();
[[nodiscard]] std::vector<std::string> spectrum_report_files();
[[nodiscard]] std::vector<std::string> check_report_files();
[[nodiscard]] std::vector<std::string> recipe_report_files();

} // namespace bbpflow
