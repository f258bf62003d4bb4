#pragma once

#include "bbpflow/core/matrix.hpp"

#include <optional>
#include <string>
#include <vector>

namespace bbpflow {

/// A CSV table, written cell by cell. Numbers keep every digit; a missing one is an empty cell.
class Table {
public:
  explicit Table(const std::vector<std::string>& header);

  /// Each call appends cells, and a full row ends by itself.
  template <class... Cells>
  Table& add(const Cells&... cells) {
    (add_cell(cells), ...);
    return *this;
  }

  /// Throws if the last row is incomplete.
  [[nodiscard]] const std::string& csv() const;

private:
  void add_cell(double number);
  void add_cell(Index number);
  void add_cell(const std::optional<double>& number);
  void add_cell(const Vector& numbers);
  void add_cell(const std::string& text);
  void append(const std::string& cell);

  std::size_t columns_;
  std::size_t cells_ = 0;
  std::string csv_;
};

} // namespace bbpflow
