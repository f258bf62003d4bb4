// Input checks. Each throws InvalidInput with the name and the offending value.
#pragma once

#include "bbpflow/core/error.hpp"
#include "bbpflow/core/matrix.hpp"

#include <fmt/core.h>

#include <cmath>
#include <string_view>

namespace bbpflow::detail {

template <class... Args>
void require(bool holds, std::string_view subject, fmt::format_string<Args...> problem,
             Args&&... args) {
  if (!holds) {
    throw InvalidInput(std::string(subject), fmt::format(problem, std::forward<Args>(args)...));
  }
}

template <class Number>
void require_between(std::string_view name, Number value, std::type_identity_t<Number> low,
                     std::type_identity_t<Number> high) {
  require(value >= low && value <= high, name, "must lie between {} and {}, but is {}", low, high,
          value);
}

inline void require_positive(std::string_view name, double value) {
  require(value > 0 && std::isfinite(value), name, "must be positive and finite, but is {}", value);
}

inline void require_non_negative(std::string_view name, double value) {
  require(value >= 0 && std::isfinite(value), name, "must be finite and not negative, but is {}",
          value);
}

inline void require_finite(std::string_view name, const MatrixRef& matrix) {
  for (Index col = 0; col < matrix.cols(); ++col) {
    for (Index row = 0; row < matrix.rows(); ++row) {
      require(std::isfinite(matrix(row, col)), name, "the entry in row {}, column {} is {}",
              row + 1, col + 1, matrix(row, col));
    }
  }
}

/// A non-empty, strictly increasing list of times or steps, from zero or later.
template <class Range>
void require_increasing(std::string_view name, const Range& points) {
  require(!points.empty(), name, "needs at least one value");
  for (std::size_t i = 0; i < points.size(); ++i) {
    require_non_negative(name, static_cast<double>(points[i]));
    if (i > 0) {
      require(points[i] > points[i - 1], name, "must increase, but {} follows {}", points[i],
              points[i - 1]);
    }
  }
}

} // namespace bbpflow::detail
