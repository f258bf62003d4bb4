#pragma once

#include "arguments.hpp"

namespace bbpflow::cli {

inline constexpr const char* run_format = "bbpflow-run";
inline constexpr int run_format_version = 1;

struct ConfigFile {
  std::map<std::string, std::string> options; ///< spelled as on the command line
  Json inputs = Json::object();               ///< what a run.json recorded of its input files
};

/// The contents of a run.json.
Json read_run_record(const std::filesystem::path& file);

/// A TOML file of options, or, if it ends in .json, the run.json of an earlier run.
ConfigFile read_config_file(const std::filesystem::path& file);

} // namespace bbpflow::cli
