#include "bbpflow/core/files.hpp"
#include "bbpflow/report/tables.hpp"
#include "figure_scripts.hpp"
#include "report/gnuplot.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace bbpflow {
namespace {

/// The variables that the fixed part of the script reads.
std::string script_settings(const SpectrumComparison& comparison) {
  const Spectrum& theory = comparison.theory;
  const auto padded = [](std::vector<double> values, double share) {
    values = values.empty() ? std::vector{0.0} : values;
    const auto [low, high] = std::ranges::minmax(values);
    const double room = share * (high > low ? high - low : std::max(1.0, std::abs(low)));
    return fmt::format("[{:e}, {:e}]", low - room, high + room);
  };
  std::vector<double> values = theory.edges;
  const auto include = [&](const Spectrum& spectrum) {
    std::ranges::transform(spectrum.outliers, std::back_inserter(values), &Outlier::value);
  };
  include(theory);
  std::ranges::for_each(comparison.sampled, include);

  std::string shading;
  for (std::size_t band = 0; band < theory.edges.size(); band += 2) {
    shading += fmt::format("set object {} rectangle from {:e},0 to {:e},1.1 behind fillstyle "
                           "solid noborder fillcolor rgb '#e0e0e0'; ",
                           1 + (band / 2), theory.edges[band], theory.edges[band + 1]);
  }
  return fmt::format("matrix = '{}'\nmodes = {}\nbands = {}\nhas_sim = {:d}\n"
                     "array bulk_range[2] = {}\narray whole_range[2] = {}\nshading = \"{}\"\n\n",
                     matrix_name(theory.matrix),
                     theory.outliers.empty() ? 1 : theory.outliers[0].teacher_mass.size(),
                     theory.edges.size() / 2, !comparison.sampled.empty(),
                     padded(theory.edges, 0.1), padded(values, 0.05), shading);
}

} // namespace

std::vector<std::string> spectrum_report_files() {
  return detail::with_figure_files(
      {"spectrum.json", "density.csv", "histogram.csv", "outliers.csv"}, "spectrum");
}

void write_spectrum_report(const SpectrumComparison& comparison,
                           const std::filesystem::path& folder, const FigureOptions& options) {
  const std::string head = detail::script_head("spectrum", options, 7.2, 2.8);
  write_file(folder / "spectrum.json", spectrum_json(comparison));
  write_file(folder / "density.csv", density_table(comparison.theory).csv());
  write_file(folder / "histogram.csv", histogram_table(comparison).csv());
  write_file(folder / "outliers.csv", outlier_table(comparison).csv());
  write_file(folder / "spectrum.gp",
             head + script_settings(comparison) + detail::spectrum_figure_script);
}

} // namespace bbpflow
