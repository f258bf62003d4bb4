#include "config_file.hpp"

#include "bbpflow/core/error.hpp"
#include "bbpflow/core/files.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

namespace bbpflow::cli {
namespace {

Json parse_toml(const std::string& text, const std::string& source) {
  try {
    std::ostringstream json;
    json << toml::json_formatter(toml::parse(text));
    return Json::parse(json.str());
  } catch (const toml::parse_error& error) {
    throw InvalidInput(source,
                       fmt::format("line {}: {}", error.source().begin.line, error.description()));
  }
}

std::string spelled(const Json& scalar) {
  return scalar.is_string() ? scalar.get<std::string>() : scalar.dump();
}

} // namespace

Json read_run_record(const std::filesystem::path& file) {
  Json record = Json::parse(read_file(file), nullptr, false);
  const auto has = [&](const char* key, const Json& value) {
    return record.contains(key) && record[key] == value;
  };
  if (!has("format", run_format) || !record.contains("options")) {
    throw InvalidInput(file, "is not a whole run.json");
  }
  if (!has("format_version", run_format_version)) {
    throw InvalidInput(file, "has a newer format than this bbpflow reads; upgrade it");
  }
  return record;
}

ConfigFile read_config_file(const std::filesystem::path& file) {
  const Json record = file.extension() == ".json"
                          ? read_run_record(file)
                          : Json{{"options", parse_toml(read_file(file), file)}};
  ConfigFile config{.inputs = record.value("inputs", Json::object())};
  const Json automatic = record.value("automatic", Json::array());
  for (const auto& [key, value] : record["options"].items()) {
    if (std::ranges::count(automatic, Json(key)) > 0) {
      continue; // chosen again by the same rule, so that it follows any option that is changed
    }
    if (value.is_object()) {
      throw InvalidInput(file, fmt::format("remove the section [{}]; options stand alone", key));
    }
    std::string name = key == "a" ? "exponent" : key;
    std::ranges::replace(name, '_', '-');
    std::string list;
    for (const Json& item : value) { // a scalar is its own only item
      list += (list.empty() ? "" : ",") + spelled(item);
    }
    if (!config.options.emplace(name, list).second) {
      throw InvalidInput(file, fmt::format("sets {} twice", name));
    }
  }
  return config;
}

} // namespace bbpflow::cli
