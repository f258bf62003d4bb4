#include "experiments/campaign/store.hpp"

#include "bbpflow/core/files.hpp"
#include "core/require.hpp"

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <sstream>

namespace bbpflow::detail {
namespace {

using std::filesystem::path;

std::string journal_name(Share share) {
  return fmt::format("share-{}-of-{}.log", share.number + 1, share.count);
}

/// The folder's journals, in order of name.
std::map<path, Share> journals_in(const path& folder) {
  std::map<path, Share> journals;
  for (const path& file :
       std::filesystem::directory_iterator(manifest_file(folder).parent_path())) {
    if (Share share;
        // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
        file.extension() == ".log" && std::sscanf(file.filename().c_str(), "share-%td-of-%td",
                                                  &share.number, &share.count) == 2) {
      journals.emplace(file, Share{share.number - 1, share.count});
    }
  }
  return journals;
}

bool overlap(Share a, Share b) {
  return (a.number - b.number) % std::gcd(a.count, b.count) == 0;
}

const char* side_name(Side side) {
  return side == Side::flow ? "flow" : "simulation";
}

} // namespace

path manifest_file(const path& folder) {
  return folder / "work" / "campaign.json";
}

// An entry reads: key, replica, side, record.
Ledger::Ledger(const Manifest& manifest, const std::vector<path>& folders) {
  std::map<std::string, std::size_t> points;
  for (const PointPlan& plan : manifest.points) {
    points.emplace(plan.key, places_.size());
    places_.push_back({std::vector<Place>(plan.flows), std::vector<Place>(plan.simulations)});
  }
  const auto enter = [&](std::string_view entry, std::int64_t offset) {
    std::string key;
    std::size_t replica = 0;
    std::string side;
    std::istringstream(std::string(entry.substr(0, entry.find('{')))) >> key >> replica >> side;
    const auto point = points.find(key);
    if (point == points.end()) {
      return; // from an earlier form of the campaign
    }
    auto& places = places_[point->second][side == side_name(Side::flow) ? 0 : 1];
    if (replica - 1 < places.size()) {
      Place& place = places[replica - 1];
      if (place.journal >= 0) {
        ++doubled_;
      } else {
        place = {static_cast<int>(journals_.size()) - 1, offset};
      }
    }
  };
  for (const path& folder : folders) {
    for (const auto& [file, share] : journals_in(folder)) {
      damaged_ += read_journal(journals_.emplace_back(file), enter);
    }
  }
}

bool Ledger::has(const PathId& id) const {
  return places_[id.point][static_cast<int>(id.side)][id.replica].journal >= 0;
}

PathRecord Ledger::read(const PathId& id) const {
  const Place place = places_[id.point][static_cast<int>(id.side)][id.replica];
  const std::string entry = read_journal_entry(journals_[place.journal], place.offset);
  return parse_record(std::string_view(entry).substr(entry.find('{')));
}

std::optional<Index> shard_count(const std::vector<path>& folders) {
  std::set<Index> counts;
  for (const path& folder : folders) {
    for (const auto& [file, share] : journals_in(folder)) {
      counts.insert(share.count);
    }
  }
  return counts.size() == 1 ? std::optional(*counts.begin()) : std::nullopt;
}

Store::Store(const path& folder, const Manifest& manifest, Share share, bool overwrite)
    : manifest_(manifest), work_(manifest_file(folder).parent_path()) {
  std::error_code error;
  create_directories(work_, error);
  require(!error, "out", "cannot make the folder {}: {}", work_.string(), error.message());
  const OpenFile door(work_ / "lock");
  door.lock();

  const path file = manifest_file(folder);
  const bool is_new = !exists(file);
  const std::string difference = is_new ? "" : first_difference(read_manifest(file), manifest);
  require(overwrite || difference.empty(), "out",
          "{} holds another campaign: {}. Restore that, choose another folder, or pass "
          "--overwrite, which reuses the finished replicas that still apply",
          folder.string(), difference);
  for (const auto& [journal, other] : journals_in(folder)) {
    require((difference.empty() && !overlap(share, other)) || !OpenFile(journal).is_locked(), "out",
            "another run is at work in {}, on share {} of {}; wait for it or stop it",
            folder.string(), other.number + 1, other.count);
  }
  if (const std::string text = format_manifest(manifest); is_new || read_file(file) != text) {
    replace_file(file, text);
  }
  journal_.emplace(work_ / journal_name(share));
  for (const path& entry : std::filesystem::directory_iterator(work_)) {
    found_.insert(entry.stem());
  }
}

void Store::save(const PathId& id, const PathRecord& record, bool has_checkpoint) {
  journal_->append(fmt::format("{} {} {} {}", manifest_.points[id.point].key, id.replica + 1,
                               side_name(id.side), format_record(record)));
  if (has_checkpoint) {
    sync();
    remove_checkpoint(id);
  }
}

std::string Store::checkpoint_name(const PathId& id) const {
  return fmt::format("checkpoint-{}-{}", manifest_.points[id.point].key, id.replica + 1);
}

void Store::save(const PathId& id, const Checkpoint& checkpoint) const {
  replace_file(work_ / checkpoint_name(id), format_checkpoint(checkpoint));
}

bool Store::found_checkpoint(const PathId& id) const {
  return id.side == Side::simulation && found_.contains(checkpoint_name(id));
}

std::optional<std::string> Store::read_checkpoint(const PathId& id) const {
  const path file = work_ / checkpoint_name(id);
  return exists(file) ? std::optional(read_file(file)) : std::nullopt;
}

void Store::remove_checkpoint(const PathId& id) const {
  remove_replaced_file(work_ / checkpoint_name(id));
}

} // namespace bbpflow::detail
