#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace bbpflow {

/// The folder of one run. Files are written aside and moved in by commit(), so a run that fails
/// leaves an earlier result whole.
class ResultFolder {
public:
  /// `names` are the files and subfolders that a result consists of. If one of them exists the
  /// folder is refused, unless `overwrite`. Nothing else in it is ever touched.
  ResultFolder(std::filesystem::path folder, std::vector<std::string> names, bool overwrite);
  ResultFolder(const ResultFolder&) = delete;
  ResultFolder& operator=(const ResultFolder&) = delete;
  ~ResultFolder();

  /// Where to write until commit().
  [[nodiscard]] const std::filesystem::path& staging() const { return staging_; }

  /// Replaces every name by what was written under it, or by nothing.
  void commit();

private:
  [[nodiscard]] std::string first_existing() const;

  std::filesystem::path folder_;
  std::vector<std::string> names_;
  bool overwrite_;
  bool created_folder_ = false;
  bool keep_staging_ = false;
  std::filesystem::path staging_;
};

} // namespace bbpflow
