#pragma once

#include "bbpflow/core/matrix.hpp"

#include <vector>

namespace bbpflow {

/// The strengths mu_i of the teacher f(x) = sum_i mu_i (theta_i . x)^2, in any order.
class Teacher {
public:
  explicit Teacher(Vector strengths);

  /// mu_i = i^-gamma, for i from 1.
  [[nodiscard]] static Teacher power_law(Index modes, double gamma);

  [[nodiscard]] const Vector& strengths() const { return strengths_; }
  [[nodiscard]] Index modes() const { return strengths_.size(); }
  /// The `count` strongest modes, or all if there are fewer, in order of their numbers.
  [[nodiscard]] std::vector<Index> strongest(Index count) const;

private:
  Vector strengths_;
};

} // namespace bbpflow
