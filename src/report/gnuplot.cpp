#include "report/gnuplot.hpp"

#include "bbpflow/core/files.hpp"
#include "core/require.hpp"
#include "figure_scripts.hpp"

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

} // namespace

void validate(const FigureOptions& options) {
  for (const std::string& format : options.formats) {
    require(std::ranges::count(figure_formats, format) > 0, "format",
            "must be png, pdf or svg, but is '{}'", format);
  }
}

std::string detail::script_head(const std::string& name, const FigureOptions& options, double width,
                                double height) {
  validate(options);
  return fmt::format(
      "# Draws the figure from the tables beside it: gnuplot {0}.gp\n"
      "name = '{0}'\nformats = '{1}'\nheading = {2}\nwidth = {3:.2f}\nheight = {4:.2f}\n\n{5}\n",
      name, boost::join(options.formats, " "), quoted(options.title), width, height, style_script);
}

std::vector<std::string> detail::with_figure_files(std::vector<std::string> tables,
                                                   const std::string& name) {
  tables.push_back(name + ".gp");
  for (const std::string& format : figure_formats) {
    tables.push_back(fmt::format("{}.{}", name, format));
  }
  return tables;
}

void write_recipe_script(const std::string& plot, double height,
                         const std::filesystem::path& folder, const FigureOptions& options) {
  detail::require_between("height", height, 1, 20);
  write_file(
      folder / "figure.gp",
      fmt::format("{}{}\ndo for [kind in formats] {{\neval begin_figure\n{}\nunset multiplot\n}}\n",
                  detail::script_head("figure", options, 7.2, height), detail::recipe_style_script,
                  plot));
}

std::vector<std::string> recipe_report_files() {
  return detail::with_figure_files({}, "figure");
}

void draw_figure(const std::filesystem::path& script) {
  const std::filesystem::path folder = absolute(script).parent_path();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  // It warns of every branch that has no visible point.
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  std::array<std::string, 3> words{"gnuplot", "--default-settings",
                                   "./" + script.filename().string()};
  const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  require(error == 0 && waitpid(child, &status, 0) == child && status == 0, "gnuplot",
          "{}. The tables are saved; to draw them, run `gnuplot {}` in {}",
          error == 0 ? "failed" : "cannot be started; install it (Debian: gnuplot-nox)",
          script.filename().string(), folder.string());
}

} // namespace bbpflow
