// What stored files share. JSON has no infinity, so a time that never comes is null.
#pragma once

#include "core/require.hpp"

#include <nlohmann/json.hpp>

namespace bbpflow::detail {

using Json = nlohmann::json;

struct StoredFormat {
  const char* name;
  int version;

  [[nodiscard]] Json head() const { return {{"format", name}, {"format_version", version}}; }

  void require_of(const Json& json, const std::string& file) const {
    require(json.at("format") == name, file, "is not a {} file", name);
    require(json.at("format_version") == version, file,
            "has a newer format than this bbpflow reads; upgrade it");
  }
};

inline Json to_list(const Vector& vector) {
  return std::vector<double>(vector.begin(), vector.end());
}

inline double to_number(const Json& number) {
  return number.is_null() ? HUGE_VAL : number.get<double>();
}

inline Vector to_vector(const Json& list) {
  Vector vector(list.size());
  std::ranges::transform(list, vector.begin(), to_number);
  return vector;
}

} // namespace bbpflow::detail
