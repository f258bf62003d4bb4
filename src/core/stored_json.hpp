// Vectors in JSON, which has no infinity: a time that never comes is null.
#pragma once

#include "bbpflow/core/matrix.hpp"

#include <nlohmann/json.hpp>

namespace bbpflow::detail {

using Json = nlohmann::json;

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
