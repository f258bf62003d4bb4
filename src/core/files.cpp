#include "bbpflow/core/files.hpp"

#include "core/require.hpp"
#include "core/resources.hpp"

#include <xtensor/xnpy.hpp>

#include <fstream>
#include <map>
#include <numeric>
#include <sstream>
#include <system_error>

namespace bbpflow {
namespace {

using detail::require;

std::string last_system_error() {
  return std::generic_category().message(errno);
}

template <class Scalar>
Matrix to_matrix(xt::detail::npy_file& file) {
  const auto rows = static_cast<Index>(file.m_shape[0]);
  const auto cols = static_cast<Index>(file.m_shape.size() == 2 ? file.m_shape[1] : 1);
  using Map = Eigen::Map<const Eigen::MatrixX<Scalar>>;
  const auto* data = reinterpret_cast<const Scalar*>(file.ptr());
  if (file.m_fortran_order) {
    return Map(data, rows, cols).template cast<double>();
  }
  return Map(data, cols, rows).transpose().template cast<double>();
}

xt::detail::npy_file load_npy(std::string bytes, const std::string& source) {
  std::istringstream stream(std::move(bytes));
  stream.exceptions(std::ios::failbit);
  try {
    return xt::detail::load_npy_file(stream);
  } catch (const std::ios::failure&) {
    throw InvalidInput(source, "the .npy file is truncated; save it again");
  } catch (const std::exception& error) {
    throw InvalidInput(source, fmt::format("the .npy header cannot be read ({})", error.what()));
  }
}

Matrix parse_npy(std::string bytes, const std::string& source) {
  const auto size = static_cast<double>(bytes.size());
  xt::detail::npy_file file = load_npy(std::move(bytes), source);
  require(file.m_shape.size() == 1 || file.m_shape.size() == 2, source,
          "holds an array with {} axes, not a matrix", file.m_shape.size());
  const double entries =
      std::accumulate(file.m_shape.begin(), file.m_shape.end(), 1.0,
                      [](double a, std::size_t b) { return a * static_cast<double>(b); });
  require(entries > 0 && entries <= size, source, "holds no numbers, or fewer than its shape says");
  const std::map<std::string, Matrix (*)(xt::detail::npy_file&)> readers{
      {"<f8", to_matrix<double>}, {"<f4", to_matrix<float>}, {"<i8", to_matrix<std::int64_t>}};
  require(readers.contains(file.m_typestring), source,
          "holds the type '{}'; save it with .astype(float)", file.m_typestring);
  Matrix matrix = readers.at(file.m_typestring)(file);
  detail::require_finite(source, matrix);
  return matrix;
}

} // namespace

std::string read_file(const std::filesystem::path& path) {
  std::error_code ignored;
  require(!is_directory(path, ignored), path.string(), "is a folder, not a file");
  const std::ifstream file(path, std::ios::binary);
  require(file.good(), path.string(), "cannot be read: {}", last_system_error());
  if (is_regular_file(path)) {
    detail::require_memory(4 * static_cast<double>(file_size(path)),
                           path.string() + " is too large");
  }
  std::ostringstream content;
  content << file.rdbuf();
  return std::move(content).str();
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  std::error_code reported_on_opening;
  create_directories(path.parent_path(), reported_on_opening);
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  require(file.good(), path.string(), "cannot be written: {}", last_system_error());
}

Matrix read_matrix(const std::filesystem::path& path) {
  std::string content = read_file(path);
  if (content.starts_with("\x93NUMPY")) {
    return parse_npy(std::move(content), path.string());
  }
  Matrix matrix = parse_number_table(content, path.string()).values;
  const Vector first = matrix.col(0);
  const Index steps = first.size() - 1;
  require(steps < 2 || (first[0] != 0 && first[0] != 1) ||
              ((first.tail(steps) - first.head(steps)).array() != 1).any(),
          path.string(),
          "the first column counts the rows ({}, {}, ...); remove it, or use a .npy file if it is "
          "data",
          first[0], first[0] + 1);
  return matrix;
}

} // namespace bbpflow
