#include "bbpflow/report/result_folder.hpp"

#include "core/require.hpp"

#include <cstdlib>
#include <system_error>

namespace bbpflow {

using detail::require;

ResultFolder::ResultFolder(std::filesystem::path folder, std::vector<std::string> names,
                           bool overwrite)
    : folder_(std::move(folder)), names_(std::move(names)), overwrite_(overwrite) {
  std::error_code error;
  created_folder_ = create_directories(folder_, error);
  require(!error, "out", "cannot make the folder {}: {}", folder_.string(), error.message());
  const std::string existing = first_existing();
  require(overwrite_ || existing.empty(), "out",
          "{} already exists; choose another folder, or pass --overwrite", existing);
  std::string pattern = folder_ / "unfinished-XXXXXX";
  const bool made = mkdtemp(pattern.data()) != nullptr;
  require(made, "out", "cannot write in {}: {}", folder_.string(),
          std::generic_category().message(errno));
  staging_ = pattern;
}

ResultFolder::~ResultFolder() {
  std::error_code ignored;
  if (!keep_staging_) {
    remove_all(staging_, ignored);
  }
  if (created_folder_) {
    remove(folder_, ignored); // only if it is empty
  }
}

std::string ResultFolder::first_existing() const {
  for (const std::string& name : names_) {
    if (exists(symlink_status(folder_ / name))) {
      return folder_ / name;
    }
  }
  return {};
}

void ResultFolder::commit() {
  keep_staging_ = true;
  const std::string existing = first_existing();
  require(overwrite_ || existing.empty(), "out",
          "{} appeared during this run, whose results are kept in {}", existing, staging_.string());
  for (const std::string& name : names_) {
    remove_all(folder_ / name);
    if (exists(staging_ / name)) {
      rename(staging_ / name, folder_ / name);
    }
  }
  keep_staging_ = false;
}

} // namespace bbpflow
