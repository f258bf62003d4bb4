#include "run_record.hpp"

#include "bbpflow/core/files.hpp"
#include "bbpflow/core/version.hpp"

#include <fmt/core.h>

namespace bbpflow::cli {
namespace {

constexpr const char* format_name = "bbpflow-run";
constexpr int format_version = 1;

} // namespace

std::string format_run_record(const std::string& command, const Status& status,
                              const Json& contents) {
  Json record{{"format", format_name},
              {"format_version", format_version},
              {"program_version", version()},
              {"command", command},
              {"status", status.ok() ? "ok" : status.message}};
  record.update(contents);
  return record.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json read_run_record(const std::filesystem::path& file) {
  Json record = Json::parse(read_file(file), nullptr, false);
  const auto has = [&](const char* key, const Json& value) {
    return record.contains(key) && record[key] == value;
  };
  if (!has("format", format_name) || !record.contains("options")) {
    throw InvalidInput(file, "is not a whole run.json");
  }
  if (!has("format_version", format_version)) {
    throw InvalidInput(file, "has a newer format than this bbpflow reads; upgrade it");
  }
  return record;
}

Json record_to_replace(const std::filesystem::path& folder, const std::string& command) {
  if (!exists(folder / "run.json")) {
    return {};
  }
  Json earlier = read_run_record(folder / "run.json");
  if (const std::string other = earlier.value("command", ""); other != command) {
    throw InvalidInput("out", fmt::format("{} holds a result of `{}`; choose another folder",
                                          folder.string(), other));
  }
  return earlier;
}

} // namespace bbpflow::cli
