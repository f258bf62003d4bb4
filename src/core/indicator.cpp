#include "bbpflow/core/indicator.hpp"

#include <fmt/core.h>

namespace bbpflow {

std::string caveat(const std::vector<Indicator>& indicators) {
  std::string text;
  for (const Indicator& indicator : indicators) {
    if (!(indicator.value <= indicator.limit)) {
      text += fmt::format("{}{} is {:.3g}, above {}", text.empty() ? "" : "; ", indicator.meaning,
                          indicator.value, indicator.limit);
    }
  }
  return text;
}

} // namespace bbpflow
