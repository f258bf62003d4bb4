// Files that survive a killed process or a full disk. What is read back is whole, or is refused.
#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace bbpflow::detail {

/// A file open for appending, created if need be. A failure throws InvalidInput.
class OpenFile {
public:
  explicit OpenFile(std::filesystem::path path);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  void append(std::string_view bytes) const;
  /// Returns once the contents are on the disk.
  void sync() const;

  /// Waits for a lock that lasts until this object or its process ends.
  void lock() const;
  /// Whether another object, in any process, holds that lock.
  [[nodiscard]] bool is_locked() const;

private:
  void check(bool succeeded, std::string_view action) const;

  std::filesystem::path path_;
  int descriptor_;
};

/// Afterwards, and after any failure, the file holds all of the new content or all of the old.
/// One writer at a time.
void replace_file(const std::filesystem::path& path, std::string_view content);
/// Removes the file, and what an interrupted replace_file() left.
void remove_replaced_file(const std::filesystem::path& path);

/// Sixteen hexadecimal digits that name a text.
[[nodiscard]] std::string digest(std::string_view text);

/// The content behind its checksum.
[[nodiscard]] std::string sealed(std::string_view content);
/// The content, unless it is damaged.
[[nodiscard]] std::optional<std::string_view> unsealed(std::string_view text);

/// Sealed lines, only ever appended: an entry counts once all of it is there.
class Journal {
public:
  /// Locks the file.
  explicit Journal(const std::filesystem::path& path);

  /// An entry has no line break. Safe to call from several threads.
  void append(std::string_view entry);
  void sync() const { file_.sync(); }

private:
  OpenFile file_;
  std::mutex mutex_;
  bool may_be_torn_; ///< whether the last line may lack its end
};

/// Hands each whole entry and its offset to `visit`. Returns the number of damaged ones.
std::int64_t read_journal(const std::filesystem::path& path,
                          const std::function<void(std::string_view, std::int64_t)>& visit);
[[nodiscard]] std::string read_journal_entry(const std::filesystem::path& path,
                                             std::int64_t offset);

} // namespace bbpflow::detail
