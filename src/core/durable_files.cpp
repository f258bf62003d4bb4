#include "core/durable_files.hpp"

#include "core/require.hpp"

#include <boost/crc.hpp>
#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <system_error>
#include <utility>

namespace bbpflow::detail {
namespace {

constexpr std::size_t seal_length = 9;

std::string seal(std::string_view content) {
  boost::crc_32_type checksum;
  checksum.process_bytes(content.data(), content.size());
  return fmt::format("{:08x} ", checksum.checksum());
}

std::filesystem::path draft_of(std::filesystem::path path) {
  return path += ".draft";
}

std::ifstream opened(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  require(file.good(), path.string(), "cannot be read: {}", std::generic_category().message(errno));
  return file;
}

} // namespace

OpenFile::OpenFile(std::filesystem::path path)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  check(descriptor_ >= 0, "written");
}

OpenFile::~OpenFile() {
  close(descriptor_);
}

void OpenFile::check(bool succeeded, std::string_view action) const {
  if (!succeeded) {
    throw InvalidInput(path_,
                       fmt::format("cannot be {}: {}. What was saved is kept, and the same command "
                                   "goes on from there",
                                   action, std::generic_category().message(errno)));
  }
}

void OpenFile::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    check(written > 0, "written");
    bytes.remove_prefix(written);
  }
}

void OpenFile::sync() const {
  check(fsync(descriptor_) == 0, "written");
}

void OpenFile::lock() const {
  const struct flock whole{.l_type = F_WRLCK};
  check(fcntl(descriptor_, F_OFD_SETLKW, &whole) == 0, "locked");
}

bool OpenFile::is_locked() const {
  struct flock whole{.l_type = F_WRLCK};
  check(fcntl(descriptor_, F_OFD_GETLK, &whole) == 0, "locked");
  return whole.l_type != F_UNLCK;
}

void replace_file(const std::filesystem::path& path, std::string_view content) {
  const auto draft = draft_of(path);
  remove(draft);
  try {
    const OpenFile file(draft);
    file.append(content);
    file.sync();
  } catch (const InvalidInput&) {
    remove(draft);
    throw;
  }
  rename(draft, path);
}

void remove_replaced_file(const std::filesystem::path& path) {
  remove(draft_of(path));
  remove(path);
}

std::string digest(std::string_view text) {
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693, ~0ULL, ~0ULL, true, true> checksum;
  checksum.process_bytes(text.data(), text.size());
  return fmt::format("{:016x}", checksum.checksum());
}

std::string sealed(std::string_view content) {
  return seal(content).append(content);
}

std::optional<std::string_view> unsealed(std::string_view text) {
  const std::string_view content = text.substr(std::min(seal_length, text.size()));
  return text.starts_with(seal(content)) ? std::optional(content) : std::nullopt;
}

Journal::Journal(const std::filesystem::path& path)
    : file_(path), may_be_torn_(is_regular_file(path) && file_size(path) > 0) {
  file_.lock();
}

void Journal::append(std::string_view entry) {
  const std::string line = sealed(entry) + '\n';
  const std::scoped_lock lock(mutex_);
  if (std::exchange(may_be_torn_, true)) {
    file_.append("\n");
  }
  file_.append(line);
  may_be_torn_ = false;
}

std::int64_t read_journal(const std::filesystem::path& path,
                          const std::function<void(std::string_view, std::int64_t)>& visit) {
  std::ifstream file = opened(path);
  std::int64_t damaged = 0;
  std::int64_t offset = 0;
  for (std::string line; std::getline(file, line); offset += std::ssize(line) + 1) {
    if (const auto entry = unsealed(line)) {
      visit(*entry, offset);
    } else if (!line.empty()) {
      ++damaged;
    }
  }
  require(!file.bad(), path.string(), "cannot be read to its end");
  return damaged;
}

std::string read_journal_entry(const std::filesystem::path& path, std::int64_t offset) {
  std::string line;
  std::getline(opened(path).seekg(offset), line);
  const auto entry = unsealed(line);
  require(entry.has_value(), path.string(), "changed while it was being read");
  return std::string(*entry);
}

} // namespace bbpflow::detail
