// From a campaign's file to the options of each of its points.
#pragma once

#include "config_file.hpp"

namespace bbpflow::cli {

struct Grid {
  struct Point {
    std::vector<std::string> labels; ///< as typed
    ConfigFile config;
  };

  std::vector<std::string> axes; ///< option names
  std::vector<Point> points;
};

/// From TOML, in which a list of values is an axis and each [[case]] sets several options together,
/// or from a campaign's run.json. An option on the command line is no axis.
Grid read_grid(const std::filesystem::path& file, const Arguments& arguments);

} // namespace bbpflow::cli
