// Numbers as typed. `option` names the value in errors.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bbpflow::cli {

double parse_number(const std::string& option, const std::string& text);
std::int64_t to_integer(const std::string& option, double value);
int to_small_integer(const std::string& option, std::int64_t value);

std::vector<std::string> split(const std::string& text, char separator);

/// `count` points from `first` to `last`, evenly spaced or at a constant ratio.
std::vector<double> spaced(double first, double last, std::int64_t count, bool logarithmic);

/// Numbers and ranges first:last:count or first:last:count:log, separated by commas.
std::vector<double> parse_list(const std::string& option, const std::string& text);

/// The same for whole numbers. A range is rounded, and loses the repeats that makes.
std::vector<std::int64_t> parse_integer_list(const std::string& option, const std::string& text);

} // namespace bbpflow::cli
