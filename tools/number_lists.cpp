#include "number_lists.hpp"

#include "bbpflow/core/error.hpp"

#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace bbpflow::cli {
namespace {

std::vector<double> parse_item(const std::string& option, const std::string& item) {
  constexpr std::int64_t most_points = 10'000'000;
  const std::vector<std::string> parts = split(item, ':');
  if (item.empty() || item.find_first_of("; \t") != std::string::npos) {
    throw InvalidInput(
        option,
        fmt::format("has the item '{}'; separate numbers by single commas, as in 1,0.5", item));
  }
  if (parts.size() == 1) {
    return {parse_number(option, item)};
  }
  const bool logarithmic = parts.size() == 4 && parts[3] == "log";
  if (parts.size() != 3 && !logarithmic) {
    throw InvalidInput(option,
                       fmt::format("'{}' is not first:last:count or first:last:count:log", item));
  }
  const double first = parse_number(option, parts[0]);
  const double last = parse_number(option, parts[1]);
  const std::int64_t count = to_integer(option, parse_number(option, parts[2]));
  if (count < (first == last ? 1 : 2) || count > most_points) {
    throw InvalidInput(option, fmt::format("the last part of '{}' counts the points, from 2 to {}",
                                           item, most_points));
  }
  if (logarithmic && (first <= 0 || last <= 0)) {
    throw InvalidInput(option, fmt::format("the log range '{}' needs positive ends", item));
  }
  return spaced(first, last, count, logarithmic);
}

} // namespace

double parse_number(const std::string& option, const std::string& text) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value);
  if (parsed.ec != std::errc{} || parsed.ptr != end || !std::isfinite(value)) {
    throw InvalidInput(option, fmt::format("'{}' is not a finite number", text));
  }
  return value;
}

std::int64_t to_integer(const std::string& option, double value) {
  if (value != std::floor(value) || std::abs(value) > 9e15) {
    throw InvalidInput(option, fmt::format("needs a whole number below 9e15, but got {}", value));
  }
  return static_cast<std::int64_t>(value);
}

int to_small_integer(const std::string& option, std::int64_t value) {
  if (!std::in_range<int>(value)) {
    throw InvalidInput(option, fmt::format("{} is out of range", value));
  }
  return static_cast<int>(value);
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  boost::split(parts, text, [&](char letter) { return letter == separator; });
  for (std::string& part : parts) {
    boost::trim(part);
  }
  return parts;
}

std::vector<double> spaced(double first, double last, std::int64_t count, bool logarithmic) {
  std::vector<double> points;
  const auto intervals = static_cast<double>(count - 1);
  for (std::int64_t i = 0; i + 1 < count; ++i) {
    const auto taken = static_cast<double>(i);
    points.push_back(logarithmic
                         ? first * std::pow(10, std::log10(last / first) * taken / intervals)
                         : first + ((last - first) * taken / intervals));
  }
  points.push_back(last);
  return points;
}

std::vector<double> parse_list(const std::string& option, const std::string& text) {
  std::vector<double> values;
  for (const std::string& item : split(text, ',')) {
    std::ranges::copy(parse_item(option, item), std::back_inserter(values));
  }
  return values;
}

std::vector<std::int64_t> parse_integer_list(const std::string& option, const std::string& text) {
  std::vector<std::int64_t> values;
  for (const std::string& item : split(text, ',')) {
    const std::vector<double> points = parse_item(option, item);
    values.push_back(to_integer(option, points.front()));
    for (std::size_t i = 1; i < points.size(); ++i) {
      const auto value =
          to_integer(option, i + 1 < points.size() ? std::round(points[i]) : points[i]);
      if (value != values.back()) {
        values.push_back(value);
      }
    }
  }
  return values;
}

} // namespace bbpflow::cli
