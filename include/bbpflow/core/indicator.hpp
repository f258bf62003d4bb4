#pragma once

#include <string>
#include <vector>

namespace bbpflow {

/// A number that a theory takes to be small.
struct Indicator {
  std::string name;
  std::string meaning;
  double value = 0;
  double limit = 0; ///< beyond which the theory is not to be trusted; it may be infinite
};

/// Names those that are beyond their limits. Empty if none is.
[[nodiscard]] std::string caveat(const std::vector<Indicator>& indicators);

} // namespace bbpflow
