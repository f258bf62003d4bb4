// What every test file includes.
#pragma once

#include "bbpflow/bbpflow.hpp"
#include "support/reference.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <string>

/// Checks that the expression is refused as invalid input, with a message that contains the words.
#define CHECK_REFUSED(expression, words)                                                           \
  CHECK_THROWS_WITH_AS(static_cast<void>(expression), doctest::Contains(words), InvalidInput)

namespace bbpflow::test {

inline bool contains(const std::string& text, const std::string& words) {
  return text.find(words) != std::string::npos;
}

inline double relative_error(double value, double expected) {
  return std::abs((value / expected) - 1);
}

inline FrameState random_state(Index dim, Index width, Index modes, double scale = 1) {
  return RandomStart{Teacher::power_law(modes, 1), dim, width, scale}.draw(seed());
}

/// One number from each outlier, in their order.
template <class Read>
Vector each_outlier(const Spectrum& spectrum, const Read& read) {
  return Vector::NullaryExpr(std::ssize(spectrum.outliers), [&](Index j) -> double {
    return std::invoke(read, spectrum.outliers[j]);
  });
}

/// A folder that is removed with this object.
class Scratch {
public:
  Scratch() {
    std::string pattern = std::filesystem::temp_directory_path() / "bbpflow-test-XXXXXX";
    REQUIRE(mkdtemp(pattern.data()) != nullptr);
    path_ = pattern;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    remove_all(path_, ignored);
  }

  [[nodiscard]] std::filesystem::path operator/(const std::string& name) const {
    return path_ / name;
  }
  /// Returns the file's path.
  std::filesystem::path write(const std::string& name, const std::string& content) {
    write_file(path_ / name, content);
    return path_ / name;
  }

private:
  std::filesystem::path path_;
};

} // namespace bbpflow::test
