#include "bbpflow/model/state_file.hpp"

#include "bbpflow/core/files.hpp"
#include "core/require.hpp"

#include <nlohmann/json.hpp>

namespace bbpflow {
namespace {

using detail::require;
using Json = nlohmann::ordered_json;

constexpr const char* format_name = "bbpflow-state";
constexpr int format_version = 1;

Json to_rows(const Matrix& matrix) {
  Json rows = Json::array();
  for (const auto& row : matrix.rowwise()) {
    rows.push_back(std::vector<double>(row.begin(), row.end()));
  }
  return rows;
}

template <class Value>
Value field(const Json& file, const std::string& key) {
  require(file.contains(key), key, "is missing");
  try {
    return file[key].get<Value>();
  } catch (const Json::exception& error) {
    throw InvalidInput(key, fmt::format("has the wrong form ({})", error.what()));
  }
}

Index whole_field(const Json& file, const std::string& key) {
  const auto value = field<double>(file, key);
  require(value >= 0 && value <= 1e18 && value == std::floor(value), key,
          "must be a whole number, but is {}", value);
  return static_cast<Index>(value);
}

Matrix matrix_field(const Json& file, const std::string& key) {
  const auto rows = field<std::vector<std::vector<double>>>(file, key);
  require(!rows.empty(), key, "is empty");
  Matrix matrix(std::ssize(rows), std::ssize(rows[0]));
  for (Index i = 0; i < matrix.rows(); ++i) {
    require(rows[i].size() == rows[0].size(), key, "rows 1 and {} differ in length", i + 1);
    std::ranges::copy(rows[i], matrix.row(i).begin());
  }
  return matrix;
}

FrameState state_from(const Json& file) {
  const auto strengths = field<std::vector<double>>(file, "mu");
  const Teacher teacher(Eigen::Map<const Vector>(strengths.data(), std::ssize(strengths)));
  const Index dim = whole_field(file, "dim");
  if (!file.contains("Y")) {
    return FrameState::from_moments(teacher, dim, matrix_field(file, "Q"), matrix_field(file, "M"));
  }
  FrameState state(teacher, dim, matrix_field(file, "Y"));
  for (const auto& [key, derived] : {std::pair{"Q", state.gram()}, {"M", state.alignment()}}) {
    const Matrix given = file.contains(key) ? matrix_field(file, key) : derived;
    require(given.rows() == derived.rows() && given.cols() == derived.cols() &&
                given.isApprox(derived, 1e-9),
            key, "disagrees with Y; remove Y to start from Q and M");
  }
  return state;
}

} // namespace

std::string format_state(const SavedState& saved) {
  const FrameState& state = saved.state;
  const Vector& strengths = state.teacher().strengths();
  const Json file{{"format", format_name},
                  {"format_version", format_version},
                  {"t", saved.time},
                  {"batches_drawn", saved.batches_drawn},
                  {"eps", saved.eps ? Json(*saved.eps) : Json()},
                  {"dim", state.dim()},
                  {"mu", std::vector<double>(strengths.begin(), strengths.end())},
                  {"Q", to_rows(state.gram())},
                  {"M", to_rows(state.alignment())},
                  {"C", to_rows(state.capture())},
                  {"Y", to_rows(state.factor())}};
  return file.dump() + '\n';
}

SavedState parse_state(std::string_view text, const std::string& source) {
  try {
    const Json file = Json::parse(text);
    require(file.value("format", format_name) == format_name, "format", "is not {}", format_name);
    require(file.value("format_version", format_version) == format_version, "format_version",
            "this bbpflow reads version {}; upgrade it", format_version);
    return {.state = state_from(file),
            .time = file.value("t", 0.0),
            .batches_drawn =
                file.contains("batches_drawn") ? whole_field(file, "batches_drawn") : 0,
            .eps = file.value("eps", Json()).is_null() ? std::nullopt
                                                       : std::optional(field<double>(file, "eps"))};
  } catch (const Json::exception& error) {
    throw InvalidInput(source, fmt::format("is not a saved state ({})", error.what()));
  } catch (const InvalidInput& error) {
    throw InvalidInput(source, error.what());
  }
}

SavedState read_state(const std::filesystem::path& path) {
  return parse_state(read_file(path), path.string());
}

} // namespace bbpflow
