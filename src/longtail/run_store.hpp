#pragma once

#include "core/durable_files.hpp"
#include "longtail/long_tailed_set.hpp"

namespace bbpflow::detail {

struct SavedRun {
  NetworkRun run; ///< without its final measurements, unless those that are asked for are done
  std::string learner;
};

/// A folder with a file for each run, named after everything that its training depends on. Without
/// a folder it keeps nothing.
class RunStore {
public:
  RunStore(const LongTailedSet& set, const LongTailOptions& options);

  [[nodiscard]] bool keeps() const { return lock_.has_value(); }
  /// Nothing if the file is missing or damaged.
  [[nodiscard]] std::optional<SavedRun> load(const Method& method, Index replica) const;
  void save(const Method& method, Index replica, const SavedRun& saved) const;

private:
  [[nodiscard]] std::filesystem::path file(const Method& method, Index replica) const;

  const LongTailOptions& options_;
  std::string data_digest_;
  std::optional<OpenFile> lock_;
};

} // namespace bbpflow::detail
