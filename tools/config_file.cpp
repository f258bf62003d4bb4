#include "config_file.hpp"

#include "bbpflow/core/error.hpp"
#include "bbpflow/core/files.hpp"
#include "run_record.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

namespace bbpflow::cli {
namespace {

Json to_json(const toml::node& node) {
  if (const toml::table* table = node.as_table()) {
    std::map<toml::source_position, std::string> keys;
    for (const auto& [key, value] : *table) {
      keys.emplace(key.source().begin, key.str());
    }
    Json object = Json::object();
    for (const auto& [position, key] : keys) {
      object[key] = to_json(*table->get(key));
    }
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Json list = Json::array();
    for (const toml::node& item : *array) {
      list.push_back(to_json(item));
    }
    return list;
  }
  std::ostringstream text;
  text << toml::json_formatter(node);
  return Json::parse(text.str());
}

} // namespace

Json parse_toml(const std::string& text, const std::filesystem::path& file) {
  try {
    return to_json(toml::parse(text));
  } catch (const toml::parse_error& error) {
    throw InvalidInput(file,
                       fmt::format("line {}: {}", error.source().begin.line, error.description()));
  }
}

Json normalized(const Json& options, const std::filesystem::path& file) {
  Json renamed = Json::object();
  for (const auto& [key, value] : options.items()) {
    std::string name = key == "a" ? "exponent" : key;
    std::ranges::replace(name, '_', '-');
    if (value.is_object() && name != "case") {
      throw InvalidInput(file, fmt::format("remove the section [{}]; options stand alone", key));
    }
    if (renamed.contains(name)) {
      throw InvalidInput(file, fmt::format("sets {} twice", name));
    }
    renamed[name] = value;
  }
  return renamed;
}

std::string spelled(const Json& value) {
  if (!value.is_array()) {
    return value.is_string() ? value.get<std::string>() : value.dump();
  }
  std::string list;
  for (const Json& item : value) {
    list += (list.empty() ? "" : ",") + (item.is_array() ? item.dump() : spelled(item));
  }
  return list;
}

ConfigFile to_config(const Json& record) {
  ConfigFile config{.inputs = record.value("inputs", Json::object())};
  const Json automatic = record.value("automatic", Json::array());
  for (const auto& [name, value] : record.at("options").items()) {
    // One that a rule chose is chosen again, so that it follows any option that is changed.
    if (std::ranges::count(automatic, Json(name)) == 0) {
      config.options[name] = spelled(value);
    }
  }
  return config;
}

ConfigFile read_config_file(const std::filesystem::path& file) {
  Json record;
  if (file.extension() == ".json") {
    record = read_run_record(file);
  } else {
    record["options"] = normalized(parse_toml(read_file(file), file), file);
  }
  if (record.contains("points") || record["options"].contains("case")) {
    throw InvalidInput(file, "describes a grid; run it with bbpflow campaign");
  }
  return to_config(record);
}

} // namespace bbpflow::cli
