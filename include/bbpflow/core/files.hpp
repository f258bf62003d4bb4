#pragma once

#include "bbpflow/core/matrix.hpp"

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace bbpflow {

[[nodiscard]] std::string read_file(const std::filesystem::path& path);
/// Creates the file's folder if need be, and throws if any byte fails to reach the file.
void write_file(const std::filesystem::path& path, std::string_view content);

struct NumberTable {
  std::vector<std::string> header; ///< one name for each column, or empty
  Matrix values;
};

/// Finite numbers in rows, as numpy.savetxt or a spreadsheet writes them: separated by spaces,
/// tabs, commas or semicolons, below any title and header. `source` names the text in errors.
[[nodiscard]] NumberTable parse_number_table(std::string_view text, const std::string& source);

/// The columns of such a table, in the order of `names`; those that it lacks are empty. Its header
/// may hold no others. `expected` describes them in errors.
[[nodiscard]] std::vector<std::vector<double>>
parse_named_columns(std::string_view text, const std::string& source,
                    const std::vector<std::string>& names, const std::string& expected);

/// A finite matrix, from a .npy file (float32, float64 or int64) or a text table.
[[nodiscard]] Matrix read_matrix(const std::filesystem::path& path);

} // namespace bbpflow
