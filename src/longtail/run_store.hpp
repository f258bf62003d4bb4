#pragma once

#include "core/durable_files.hpp"
#include "longtail/long_tailed_set.hpp"

namespace bbpflow::detail {

/// A run after some epochs with its learner, or a finished one without.
struct SavedRun {
  NetworkRun run;
  std::string learner;
};

/// A folder with a file for each run, named after everything that its numbers depend on. Without a
/// folder it keeps nothing.
class RunStore {
public:
  RunStore(const LongTailedSet& set, const LongTailOptions& options);

  /// Nothing if the file is missing or damaged.
  [[nodiscard]] std::optional<SavedRun> load(const Method& method, Index replica) const;
  void save(const Method& method, Index replica, const SavedRun& saved) const;
  [[nodiscard]] bool keeps() const { return lock_.has_value(); }

private:
  [[nodiscard]] std::filesystem::path file(const Method& method, Index replica) const;

  std::filesystem::path folder_;
  std::string settings_;
  std::optional<OpenFile> lock_;
};

} // namespace bbpflow::detail
