// A campaign's work on disk: the manifest, a journal of records for each share, and checkpoints.
#pragma once

#include "core/durable_files.hpp"
#include "experiments/campaign/manifest.hpp"
#include "experiments/campaign/records.hpp"

#include <set>

namespace bbpflow::detail {

[[nodiscard]] std::filesystem::path manifest_file(const std::filesystem::path& folder);

/// Where the records of a manifest's paths lie, in any number of folders.
class Ledger {
public:
  Ledger(const Manifest& manifest, const std::vector<std::filesystem::path>& folders);

  [[nodiscard]] bool has(const PathId& id) const;
  [[nodiscard]] PathRecord read(const PathId& id) const;

  [[nodiscard]] Index doubled() const { return doubled_; }
  [[nodiscard]] Index damaged() const { return damaged_; }

private:
  struct Place {
    int journal = -1;
    std::int64_t offset = 0;
  };

  std::vector<std::filesystem::path> journals_;
  std::vector<std::array<std::vector<Place>, 2>> places_; ///< by point, side and replica
  Index doubled_ = 0;
  Index damaged_ = 0;
};

/// Into how many shares the journals in these folders divide the work, if they agree.
[[nodiscard]] std::optional<Index> shard_count(const std::vector<std::filesystem::path>& folders);

/// One share's right to write in a folder. Its methods may be called from several threads.
class Store {
public:
  /// Refuses a folder that holds another campaign, or in which an overlapping share is running.
  Store(const std::filesystem::path& folder, const Manifest& manifest, Share share, bool overwrite);

  /// Also removes the path's checkpoint.
  void save(const PathId& id, const PathRecord& record, bool has_checkpoint);
  void save(const PathId& id, const Checkpoint& checkpoint) const;
  /// Whether one, or a part of one, was there at the start.
  [[nodiscard]] bool found_checkpoint(const PathId& id) const;
  /// Nothing if the first one was never finished.
  [[nodiscard]] std::optional<std::string> read_checkpoint(const PathId& id) const;
  void remove_checkpoint(const PathId& id) const;
  void sync() const { journal_->sync(); }

private:
  [[nodiscard]] std::string checkpoint_name(const PathId& id) const;

  const Manifest& manifest_;
  std::filesystem::path work_;
  std::optional<Journal> journal_;
  std::set<std::string> found_;
};

} // namespace bbpflow::detail
