#include "bbpflow/report/table.hpp"

#include "core/require.hpp"

#include <boost/algorithm/string/replace.hpp>

namespace bbpflow {

Table::Table(const std::vector<std::string>& header) : columns_(header.size()) {
  detail::require(columns_ > 0, "table", "needs at least one column");
  for (const std::string& name : header) {
    add_cell(name);
  }
}

const std::string& Table::csv() const {
  detail::require(cells_ % columns_ == 0, "table", "its last row has {} of {} cells",
                  cells_ % columns_, columns_);
  return csv_;
}

void Table::add_cell(double number) {
  append(fmt::format("{}", number));
}

void Table::add_cell(Index number) {
  append(std::to_string(number));
}

void Table::add_cell(const std::optional<double>& number) {
  append(number ? fmt::format("{}", *number) : "");
}

void Table::add_cell(const Vector& numbers) {
  for (const double number : numbers) {
    add_cell(number);
  }
}

void Table::add_cell(const std::string& text) {
  const bool plain = text.find_first_of(",\"\r\n") == std::string::npos;
  append(plain ? text : '"' + boost::replace_all_copy(text, "\"", "\"\"") + '"');
}

void Table::append(const std::string& cell) {
  csv_ += cell;
  csv_ += ++cells_ % columns_ == 0 ? '\n' : ',';
}

} // namespace bbpflow
