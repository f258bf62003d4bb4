#include "bbpflow/report/exit_figure.hpp"

#include "bbpflow/core/files.hpp"
#include "bbpflow/report/tables.hpp"
#include "core/require.hpp"
#include "exit_figure_script.hpp"

#include <boost/algorithm/string/join.hpp>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace bbpflow {
namespace {

using detail::require;

const std::array<std::string, 3> figure_formats{"png", "pdf", "svg"};

/// A gnuplot string that nothing in `text` can end or expand: all but letters and digits is octal.
std::string quoted(const std::string& text) {
  std::string literal;
  for (const unsigned char byte : text) {
    const bool plain =
        std::isalnum(byte) != 0 || byte >= 0x80 ||
        std::string_view(" ,.:=+-()/").find(static_cast<char>(byte)) != std::string::npos;
    literal += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:04o}", byte);
  }
  return fmt::format("\"{}\"", literal);
}

struct ValueAxis {
  double low;
  double high;
};

/// Spans the branches and most of the bulk, with room for the key above.
ValueAxis value_axis(const std::vector<TimedSpectrum>& spectra) {
  double lowest = HUGE_VAL;
  double highest = 0;
  for (const auto& [time, spectrum] : spectra) {
    if (const Index count = spectrum.eigenvalues.size(); count > 0) {
      highest = std::max(highest, spectrum.eigenvalues[0]);
      lowest = std::min(lowest, spectrum.eigenvalues[count - 1 - (count / 20)]);
    }
  }
  highest = highest > 0 ? highest : 1;
  lowest = std::clamp(lowest, 1e-10 * highest, highest / 10);
  const double span = highest / lowest;
  return {.low = lowest / std::pow(span, 0.05), .high = highest * std::pow(span, 0.3)};
}

/// The latest exit time to show, with its error bar.
double latest_exit(const ExitSide& side) {
  double latest = 0;
  for (const Estimate& time : side.exit_times) {
    if (std::isfinite(time.value)) {
      latest = std::max(latest, time.value + time.standard_error.value_or(0));
    }
  }
  return latest;
}

/// The variables that the fixed part of the script reads.
std::string script_settings(const ExitComparison& comparison, const ExitSide& shown,
                            const FigureOptions& options) {
  const std::vector<TimedSpectrum>& spectra = shown.spectra;
  const double last = spectra.back().time;
  const auto first = std::ranges::find_if(spectra, [&](const TimedSpectrum& spectrum) {
    return spectrum.time < last && (!options.log_time || spectrum.time > 0);
  });
  const double latest =
      std::max(latest_exit(shown), comparison.simulation ? latest_exit(*comparison.simulation) : 0);
  const ValueAxis axis = value_axis(spectra);
  const Index sampled = comparison.simulation ? std::ssize(comparison.simulation->spectra) : 0;
  return fmt::format(
      "# Draws the exit-time figure from the tables beside it: gnuplot exits.gp\n"
      "formats = '{}'\nheading = {}\nlog_time = {:d}\n"
      "t_first = {:e}\nt_last = {:e}\nexit_high = {:e}\n"
      "value_low = {:e}\nvalue_high = {:e}\nmarker_stride = {}\n"
      "modes = {}\nreplicas = {}\nhas_theory = {:d}\nhas_sim = {:d}\nhas_limit = {:d}\n\n",
      boost::join(options.formats, " "), quoted(options.title), options.log_time,
      first != spectra.end() ? first->time : last / 100, last, latest > 0 ? 1.25 * latest : last,
      axis.low, axis.high, std::max<Index>(1, sampled / 45), shown.exit_times.size(),
      shown.replicas.size(), comparison.theory.has_value(), comparison.simulation.has_value(),
      comparison.large_dimension_times.has_value());
}

} // namespace

void validate(const FigureOptions& options) {
  for (const std::string& format : options.formats) {
    require(std::ranges::count(figure_formats, format) > 0, "format",
            "must be png, pdf or svg, but is '{}'", format);
  }
}

std::vector<std::string> exit_report_files() {
  std::vector<std::string> names{"exits.csv",           "replicas.csv",     "crossings.csv",
                                 "branches_theory.csv", "branches_sim.csv", "exits.gp"};
  for (const std::string& format : figure_formats) {
    names.push_back(fmt::format("exits.{}", format));
  }
  return names;
}

void write_exit_report(const ExitComparison& comparison, const std::filesystem::path& folder,
                       const FigureOptions& options) {
  validate(options);
  write_file(folder / "exits.csv", exit_table(comparison).csv());
  write_file(folder / "replicas.csv", replica_exit_table(comparison).csv());
  write_file(folder / "crossings.csv", crossing_table(comparison).csv());
  if (comparison.theory) {
    write_file(folder / "branches_theory.csv", branch_table(comparison.theory->spectra).csv());
  }
  if (comparison.simulation) {
    write_file(folder / "branches_sim.csv", branch_table(comparison.simulation->spectra).csv());
  }
  write_file(
      folder / "exits.gp",
      script_settings(comparison, comparison.either_side(), options).append(exit_figure_script));
}

void draw_exit_figure(const std::filesystem::path& folder) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  // It warns of every branch that has no visible point.
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  std::array<std::string, 3> words{"gnuplot", "--default-settings", "exits.gp"};
  const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  require(error == 0 && waitpid(child, &status, 0) == child && status == 0, "gnuplot",
          "{}. The tables are saved; to draw them, run `gnuplot exits.gp` in {}",
          error == 0 ? "failed" : "cannot be started; install it (Debian: gnuplot-nox)",
          folder.string());
}

} // namespace bbpflow
