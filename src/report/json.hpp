#pragma once

#include <nlohmann/json.hpp>

#include <optional>

namespace bbpflow::detail {

using Json = nlohmann::ordered_json;

inline Json json_head(const std::string& format) {
  return {{"format", format}, {"format_version", 1}};
}

inline Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

inline Json or_null(const std::optional<double>& number) {
  return number ? Json(*number) : Json();
}

} // namespace bbpflow::detail
