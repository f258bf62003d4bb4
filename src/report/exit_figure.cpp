#include "bbpflow/core/files.hpp"
#include "bbpflow/report/tables.hpp"
#include "core/require.hpp"
#include "figure_scripts.hpp"
#include "report/gnuplot.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace bbpflow {
namespace {

using Comparisons = std::vector<ExitComparison>;

std::string branch_file(MatrixKind matrix, const char* source) {
  return fmt::format("branches_{}_{}.csv", matrix_name(matrix), source);
}

struct ValueAxis {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
};

/// Spans the branches and most of the bulk, with room for the key above. Only the Hessian's is
/// linear.
ValueAxis value_axis(const ExitComparison& comparison) {
  ValueAxis axis;
  const auto include = [&](double value) {
    axis = {std::min(axis.low, value), std::max(axis.high, value)};
  };
  const ExitSide& side = comparison.simulation ? *comparison.simulation : comparison.either_side();
  for (const TimedSpectrum& timed : side.spectra) {
    const Spectrum& spectrum = timed.spectrum;
    if (const Index count = spectrum.eigenvalues.size(); count > 0) {
      include(spectrum.eigenvalues[count - 1 - (count / 20)]);
    }
    if (!spectrum.edges.empty()) {
      include(spectrum.threshold);
      include(spectrum.lower_threshold.value_or(spectrum.threshold / 2));
    }
    for (const Outlier& outlier : spectrum.outliers) {
      include(outlier.value);
    }
  }
  if (!(axis.low < axis.high)) {
    axis = {0.1, 1};
  }
  if (comparison.matrix == MatrixKind::hessian) {
    return {std::lerp(axis.low, axis.high, -0.05), std::lerp(axis.low, axis.high, 1.2)};
  }
  const double lowest = std::clamp(axis.low, 1e-10 * axis.high, axis.high / 10);
  const double span = axis.high / lowest;
  return {lowest / std::pow(span, 0.05), axis.high * std::pow(span, 0.3)};
}

/// Above the latest exit time and its error bar.
double exit_axis(const ExitComparison& comparison) {
  double latest = 0;
  for (const auto* side : {&comparison.theory, &comparison.simulation}) {
    for (const Estimate& time : *side ? (*side)->exit_times : std::vector<Estimate>()) {
      if (std::isfinite(time.value)) {
        latest = std::max(latest, time.value + time.standard_error.value_or(0));
      }
    }
  }
  return latest > 0 ? 1.25 * latest : comparison.either_side().spectra.back().time;
}

/// The variables that the fixed part of the script reads. An array has an entry for each matrix.
std::string script_settings(const Comparisons& comparisons, const FigureOptions& options) {
  const ExitSide& shown = comparisons.front().either_side();
  const double last = shown.spectra.back().time;
  const auto first = std::ranges::find_if(shown.spectra, [&](const TimedSpectrum& spectrum) {
    return spectrum.time < last && (!options.log_time || spectrum.time > 0);
  });
  std::string text =
      fmt::format("log_time = {:d}\nt_first = {:e}\nt_last = {:e}\nmarker_stride = {}\nmodes = "
                  "{}\nreplicas = {}\n",
                  options.log_time, first != shown.spectra.end() ? first->time : last / 100, last,
                  std::max<Index>(1, std::ssize(shown.spectra) / 45), shown.exit_times.size(),
                  shown.replicas.size());
  const auto add = [&](const char* name, const char* pattern, const auto& read) {
    std::vector<std::string> entries;
    for (const ExitComparison& comparison : comparisons) {
      entries.push_back(fmt::format(fmt::runtime(pattern), read(comparison)));
    }
    text += fmt::format("array {}[{}] = [{}]\n", name, entries.size(), fmt::join(entries, ", "));
  };
  add("matrices", "'{}'", [](const auto& one) { return matrix_name(one.matrix); });
  add("value_low", "{:e}", [](const auto& one) { return value_axis(one).low; });
  add("value_high", "{:e}", [](const auto& one) { return value_axis(one).high; });
  add("exit_high", "{:e}", exit_axis);
  add("with_theory", "{:d}", [](const auto& one) { return one.theory.has_value(); });
  add("with_sim", "{:d}", [](const auto& one) { return one.simulation.has_value(); });
  add("with_limit", "{:d}", [](const auto& one) { return one.large_dimension_times.has_value(); });
  return text + '\n';
}

} // namespace

std::vector<std::string> exit_report_files() {
  std::vector<std::string> names{"exits.csv", "replicas.csv", "crossings.csv", "outliers.csv",
                                 "reuse.csv"};
  for (const MatrixKind matrix : all_matrices) {
    names.insert(names.end(), {branch_file(matrix, "theory"), branch_file(matrix, "sim")});
  }
  return detail::with_figure_files(names, "exits");
}

void write_exit_report(const Comparisons& comparisons, const std::filesystem::path& folder,
                       const FigureOptions& options) {
  detail::require(!comparisons.empty(), "comparisons", "needs at least one");
  const auto rows = static_cast<double>(std::max<Index>(2, std::ssize(comparisons)));
  const std::string head = detail::script_head("exits", options, 7.2, 2.3 * rows);
  write_file(folder / "exits.csv", exit_table(comparisons).csv());
  write_file(folder / "replicas.csv", replica_exit_table(comparisons).csv());
  write_file(folder / "crossings.csv", crossing_table(comparisons).csv());
  write_file(folder / "outliers.csv", outlier_table(comparisons).csv());
  if (std::ranges::any_of(comparisons, &ExitComparison::has_reused_probe)) {
    write_file(folder / "reuse.csv", reuse_table(comparisons).csv());
  }
  for (const ExitComparison& one : comparisons) {
    for (const auto& [source, side] :
         {std::pair{"theory", &one.theory}, {"sim", &one.simulation}}) {
      if (*side) {
        write_file(folder / branch_file(one.matrix, source), branch_table((*side)->spectra).csv());
      }
    }
  }
  write_file(folder / "exits.gp",
             head + script_settings(comparisons, options) + detail::exit_figure_script);
}

} // namespace bbpflow
