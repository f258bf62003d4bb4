// Text tables as people save them. Whatever could be read two ways is refused, with its line.
#include "bbpflow/core/files.hpp"
#include "core/require.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/tokenizer.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

namespace bbpflow {
namespace {

using detail::require;
using Cells = std::vector<std::string>;

struct Line {
  int number;
  std::string text;
};

std::vector<Line> lines_with_content(std::string_view text) {
  std::vector<Line> lines;
  for (int number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    if (text.substr(0, end).find_first_not_of(" \t,;\"") != std::string_view::npos) {
      lines.push_back({number, std::string(text.substr(0, end))});
    }
    text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
  }
  return lines;
}

char separator_of(const std::string& line) {
  const std::string inner = boost::trim_copy(line);
  for (const char separator : {';', '\t', ','}) {
    if (inner.find(separator) != std::string::npos) {
      return separator;
    }
  }
  return ' ';
}

/// The cells of a line, without empty ones at its end.
Cells split(const std::string& line, char separator) {
  const boost::escaped_list_separator<char> rule(
      "", separator == ' ' ? " \t" : std::string{separator}, "\"");
  Cells cells;
  for (const std::string& cell : boost::tokenizer(line, rule)) {
    if (separator != ' ' || !cell.empty()) {
      cells.push_back(boost::trim_copy(cell));
    }
  }
  while (!cells.empty() && cells.back().empty()) {
    cells.pop_back();
  }
  return cells;
}

std::optional<double> to_number(std::string cell) {
  boost::replace_all(cell, "\u2212", "-");
  std::ranges::replace(cell, ',', '.');
  const char* end = cell.data() + cell.size();
  double value = 0;
  const auto parsed = std::from_chars(cell.data() + (cell.starts_with('+') ? 1 : 0), end, value);
  return parsed.ec == std::errc{} && parsed.ptr == end ? std::optional(value) : std::nullopt;
}

bool is_number(const std::string& cell) {
  return to_number(cell).has_value();
}

/// Whether it begins like a number, or is a word for a missing one.
bool stands_for_number(const std::string& cell) {
  static const std::array missing{"na", "n/a", "null", "none", "missing", "-", "?"};
  const std::size_t first = cell.find_first_not_of("+-.");
  return is_number(cell) || std::ranges::count(missing, boost::to_lower_copy(cell)) > 0 ||
         (first != std::string::npos && std::isdigit(static_cast<unsigned char>(cell[first])) != 0);
}

bool is_integer(const std::string& cell) {
  return cell.find_first_not_of("+-0123456789") == std::string::npos;
}

bool is_comment(const Line& line) {
  const std::string text = boost::trim_copy(line.text);
  // A spreadsheet's failed cells start with '#' too.
  static const std::array failures{"#N/A",  "#DIV/0!", "#NUM!", "#VALUE!",
                                   "#REF!", "#NAME?",  "#NULL!"};
  return text.starts_with('#') &&
         std::ranges::none_of(failures, [&](const char* word) { return text.starts_with(word); });
}

bool is_data(const Line& line) {
  const Cells cells = split(line.text, separator_of(line.text));
  return !cells.empty() && std::ranges::all_of(cells, [](const std::string& cell) {
    return cell.empty() || is_number(cell);
  });
}

/// Watches how the numbers are spelled, for signs that the table means something else.
class Spelling {
public:
  void add(const Line& line, const std::string& cell) {
    const std::string_view digits = std::string_view(cell).substr(cell.starts_with('-') ? 1 : 0);
    const std::size_t comma = digits.find(',');
    if (comma != std::string::npos) {
      with_comma_ = with_comma_.value_or(Line{line.number, cell});
      surely_decimal_comma_ |= comma > 3 || digits[0] == '0' || digits.size() != comma + 4;
    }
    has_point_ |= cell.find('.') != std::string::npos;
    all_integers_ &= is_integer(cell);
    has_odd_zero_ |= cell == "-0" || (digits.size() > 1 && digits[0] == '0');
  }

  [[nodiscard]] bool all_integers() const { return all_integers_; }

  void require_clear(const std::string& source, char separator) const {
    if (with_comma_) {
      require(surely_decimal_comma_ && !has_point_, source,
              "line {}: the comma in '{}' may mark decimals or thousands; write every number with "
              "a decimal point and no grouping",
              with_comma_->number, with_comma_->text);
    }
    require(separator != ',' || !all_integers_ || !has_odd_zero_, source,
            "its commas may separate columns or mark decimals; write decimal points");
  }

private:
  std::optional<Line> with_comma_;
  bool surely_decimal_comma_ = false;
  bool has_point_ = false;
  bool all_integers_ = true;
  bool has_odd_zero_ = false;
};

/// Reads the rows of one table, which all take their layout from the first.
class RowReader {
public:
  RowReader(const Line& first, std::string source)
      : source_(std::move(source)), separator_(separator_of(first.text)), first_line_(first.number),
        first_cells_(split(first.text, separator_)),
        indent_(std::ranges::find_if(first_cells_, is_number) - first_cells_.begin()),
        trailing_(std::ranges::count(first.text.substr(first.text.find_last_not_of(" \t,;\"")),
                                     separator_)) {
    first_cells_.erase(first_cells_.begin(), first_cells_.begin() + indent_);
  }

  /// A line above the data: a title, the header, or a damaged first row.
  void read_heading(const Line& line) {
    if (is_comment(line)) {
      const std::string names = line.text.substr(line.text.find('#') + 1);
      keep_header(split(names, separator_of(names)));
      return;
    }
    const Cells cells = unindented(line);
    if (cells.size() == first_cells_.size() ? std::ranges::any_of(cells, stands_for_number)
                                            : !cells.empty() && is_number(cells.front())) {
      read_row(line);
    }
    require(cells.size() <= first_cells_.size() || cells.size() > first_cells_.size() + trailing_,
            source_,
            "line {} names {} columns, but line {} has {} numbers; fill or remove the empty column",
            line.number, cells.size(), first_line_, first_cells_.size());
    keep_header(cells);
  }

  void read_row(const Line& line) {
    const Cells cells = unindented(line);
    for (std::size_t col = 0; col < cells.size(); ++col) {
      const double value = to_number(cells[col]).value_or(NAN);
      require(std::isfinite(value), source_, "line {}, column {}: '{:.40}' is not a finite number",
              line.number, col + 1 + indent_, cells[col]);
      values_.push_back(value);
      spelling_.add(line, cells[col]);
    }
    require(cells.size() == first_cells_.size(), source_,
            "line {} has {} numbers but line {} has {}; fill any empty cell, and remove row or "
            "column labels",
            line.number, cells.size(), first_line_, first_cells_.size());
  }

  [[nodiscard]] NumberTable table() const {
    spelling_.require_clear(source_, separator_);
    require(!header_.empty() || spelling_.all_integers() || !counts_columns(), source_,
            "line {} may number the columns or be data; remove it, or write it with decimal points",
            first_line_);
    const Index cols = std::ssize(first_cells_);
    const Eigen::Map<const Matrix> transposed(values_.data(), cols, std::ssize(values_) / cols);
    return {.header = header_, .values = transposed.transpose()};
  }

private:
  /// Without the empty columns that a spreadsheet leaves to the left of a table.
  [[nodiscard]] Cells unindented(const Line& line) const {
    Cells cells = split(line.text, separator_);
    for (Index col = 0; col < indent_ && !cells.empty() && cells.front().empty(); ++col) {
      cells.erase(cells.begin());
    }
    return cells;
  }

  void keep_header(const Cells& names) {
    if (names.size() == first_cells_.size()) {
      header_ = names;
    }
  }

  /// Whether the first row reads 0, 1, 2, ... or 1, 2, ..., like a header.
  [[nodiscard]] bool counts_columns() const {
    int col = first_cells_.size() > 1 && first_cells_.front() == "1" ? 1 : 0;
    return std::ranges::all_of(
        first_cells_, [&](const std::string& cell) { return cell == std::to_string(col++); });
  }

  std::string source_;
  char separator_;
  int first_line_;
  Cells first_cells_;
  Index indent_;
  std::size_t trailing_; ///< empty cells at the end of the first row
  Cells header_;
  std::vector<double> values_;
  Spelling spelling_;
};

} // namespace

NumberTable parse_number_table(std::string_view text, const std::string& source) {
  require(text.find('\0') == std::string_view::npos, source,
          "is not UTF-8 text; save it with numpy.save or as CSV in UTF-8, not as UTF-16, an "
          "archive or a workbook");
  constexpr std::string_view byte_order_mark = "\uFEFF";
  text.remove_prefix(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  const std::vector<Line> lines = lines_with_content(text);
  require(!lines.empty(), source, "is empty");
  const auto first = std::ranges::find_if(lines, is_data);
  require(first != lines.end(), source,
          "has no row of numbers alone, so remove any column of labels or notes; line {} reads "
          "'{:.60}'",
          lines.back().number, lines.back().text);

  RowReader reader(*first, source);
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    if (line < first) {
      reader.read_heading(*line);
    } else if (!is_comment(*line)) {
      reader.read_row(*line);
    }
  }
  return reader.table();
}

std::vector<std::vector<double>> parse_named_columns(std::string_view text,
                                                     const std::string& source,
                                                     const std::vector<std::string>& names,
                                                     const std::string& expected) {
  const NumberTable table = parse_number_table(text, source);
  detail::require(!table.header.empty(), source,
                  "needs a header that names each of its {} columns: {}", table.values.cols(),
                  expected);
  std::vector<std::vector<double>> columns(names.size());
  for (Index col = 0; col < table.values.cols(); ++col) {
    const Index place =
        std::ranges::find(names, boost::to_lower_copy(table.header[col])) - names.begin();
    detail::require(place < std::ssize(names) && columns[place].empty(), source,
                    "the column '{}' is unknown or repeated; the columns are {}", table.header[col],
                    expected);
    columns[place].assign(table.values.col(col).begin(), table.values.col(col).end());
  }
  return columns;
}

} // namespace bbpflow
