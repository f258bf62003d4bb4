#pragma once

#include "arguments.hpp"

namespace bbpflow::cli {

struct ConfigFile {
  std::map<std::string, std::string> options; ///< spelled as on the command line
  Json inputs = Json::object();               ///< what a run.json recorded of its input files
};

/// A TOML file of options, or, if it ends in .json, the run.json of an earlier run.
ConfigFile read_config_file(const std::filesystem::path& file);

// Its steps, which a campaign's grid also takes.

/// With the keys in the file's order.
Json parse_toml(const std::string& text, const std::filesystem::path& file);
/// With each option under its long name.
Json normalized(const Json& options, const std::filesystem::path& file);
/// From the "options", "automatic" and "inputs" of a run's record.
ConfigFile to_config(const Json& record);
/// A value as on the command line.
std::string spelled(const Json& value);

} // namespace bbpflow::cli
