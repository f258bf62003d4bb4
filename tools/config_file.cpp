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

Json parse_run_record(const std::string& text, const std::string& source) {
  const Json record = Json::parse(text, nullptr, false);
  const auto has = [&](const char* key, const Json& value) {
    return record.contains(key) && record[key] == value;
  };
  if (!has("format", run_format) || !record.contains("options")) {
    throw InvalidInput(source, "is not a whole run.json");
  }
  if (!has("format_version", run_format_version)) {
    throw InvalidInput(source, "has a newer format than this bbpflow reads; upgrade it");
  }
  return record;
}

std::string spelled(const Json& scalar) {
  return scalar.is_string() ? scalar.get<std::string>() : scalar.dump();
}

} // namespace

ConfigFile read_config_file(const std::filesystem::path& file) {
  const std::string text = read_file(file);
  const Json record = file.extension() == ".json" ? parse_run_record(text, file)
                                                  : Json{{"options", parse_toml(text, file)}};
  ConfigFile config{.inputs = record.value("inputs", Json::object())};
  for (const auto& [key, value] : record["options"].items()) {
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
