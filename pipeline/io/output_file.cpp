#include "pipeline/io/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <optional>
#include <random>
#include <ranges>
#include <system_error>
#include <utility>

#include "pipeline/io/refuse.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;

/// The names of the open temporary files, where a signal handler can reach them without a lock.
auto& unfinished() {
  constinit static std::array<std::atomic<const char*>, 1024> names{};
  return names;
}

void replace_unfinished(const char* old_name, const char* new_name) {
  for (auto& slot : unfinished()) {
    if (const char* expected = old_name; slot.compare_exchange_strong(expected, new_name)) {
      return;
    }
  }
}

/// Where the bytes end up: a link is written through, as by any other program.
fs::path target_of(const fs::path& path) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : target;
}

/// The open file that a name such as /dev/stdout stands for. It may be a job's log.
std::optional<int> descriptor_named(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, error); ++links) {
    if (fs::equivalent(path.parent_path(), "/proc/self/fd", error)) {
      return std::stoi(path.filename().string());
    }
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return std::nullopt;
}

/// Such as /dev/null, which must never be renamed over.
bool is_stream(const fs::path& path) {
  std::error_code error;
  return fs::is_other(path, error) || descriptor_named(path);
}

OutputSet*& gathering_set() {
  thread_local OutputSet* set = nullptr;
  return set;
}

[[noreturn]] void fail_to_write(const fs::path& path) {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), path.string() + ": cannot be written");
}

}  // namespace

/// A hidden name beside an output. Whatever is still under it at the end is removed.
class TemporaryFile {
 public:
  explicit TemporaryFile(fs::path output)
      : output_(std::move(output)), target_(target_of(output_)) {
    std::random_device random;
    path_ = target_.parent_path() / std::format(".ninefold-{:08x}{:08x}.part", random(), random());
    replace_unfinished(nullptr, path_.c_str());
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() {
    unlink(path_.c_str());
    replace_unfinished(path_.c_str(), nullptr);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] const fs::path& output() const { return output_; }
  void remove_older() const { unlink(target_.c_str()); }
  void take_name() const {
    if (rename(path_.c_str(), target_.c_str()) != 0) {
      fail_to_write(output_);
    }
  }

 private:
  fs::path output_;
  fs::path target_;
  fs::path path_;
};

OutputSet::OutputSet() = default;
OutputSet::~OutputSet() = default;

void OutputSet::gather(const std::function<void()>& write) {
  const auto restore = [outer = gathering_set()](OutputSet*) { gathering_set() = outer; };
  const std::unique_ptr<OutputSet, decltype(restore)> scope(this, restore);
  gathering_set() = this;
  write();
}

fs::path OutputSet::held(const fs::path& path) const {
  const auto found = std::ranges::find(files_, path, &TemporaryFile::output);
  return found == files_.end() ? fs::path() : (*found)->path();
}

void OutputSet::commit() {
  // The first replaces its older self in one step.
  for (const auto& file : files_ | std::views::drop(1) | std::views::reverse) {
    file->remove_older();
  }
  for (const auto& file : files_) {
    file->take_name();
  }
  files_.clear();
}

void check_outputs(std::span<const fs::path> outputs, std::span<const fs::path> inputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const fs::path& output = outputs[i];
    if (is_stream(output)) {
      continue;
    }
    for (const fs::path& input : inputs) {
      if (std::error_code error; fs::equivalent(output, input, error)) {
        refuse(output, "the output would replace the input {}. Choose another name",
               input.string());
      }
    }
    for (const fs::path& earlier : outputs.first(i)) {
      if (target_of(earlier) == target_of(output)) {
        refuse(output, "two outputs have this name. Give each its own");
      }
    }
    const OutputFile trial(output);
  }
}

OutputFile::OutputFile(fs::path path) : path_(std::move(path)), set_(gathering_set()) {
  // Opening it anew would write over what it holds.
  if (const auto given = descriptor_named(path_)) {
    descriptor_ = fcntl(*given, F_DUPFD_CLOEXEC, 0);
    return;
  }
  std::error_code error;
  const fs::file_status old = fs::status(path_, error);
  if (fs::is_directory(old) || !path_.has_filename()) {
    refuse(path_, "is a folder, where the name of an output file is needed");
  }
  if (fs::exists(old) ? access(path_.c_str(), W_OK) != 0 : errno == ENAMETOOLONG) {
    refuse(path_, "cannot be written: {}", std::generic_category().message(errno));
  }
  if (is_stream(path_)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    temporary_ = std::make_unique<TemporaryFile>(path_);
    descriptor_ = open(temporary_->path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
  if (descriptor_ < 0) {
    if (errno == ENOSPC || errno == EDQUOT) {
      fail_to_write(path_);
    }
    refuse(path_, "cannot be written: {}",
           errno == ENOENT ? "its folder does not exist. Create it first"
                           : std::generic_category().message(errno));
  }
  if (temporary_ && fs::exists(old)) {
    fs::permissions(temporary_->path(), old.permissions(), error);
  }
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
}

void OutputFile::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(written));
    } else if (errno != EINTR) {
      fail_to_write(path_);
    }
  }
}

void OutputFile::commit() {
  // A network file system reports a full disk only on closing.
  if (close(std::exchange(descriptor_, -1)) != 0) {
    fail_to_write(path_);
  }
  if (temporary_ && set_ != nullptr) {
    const std::scoped_lock lock(set_->mutex_);
    set_->files_.push_back(std::move(temporary_));
  } else if (temporary_) {
    temporary_->take_name();
  }
}

void write_file(const fs::path& path, std::string_view content) {
  OutputFile file(path);
  file.append(content);
  file.commit();
}

void remove_unfinished_outputs() noexcept {
  for (const auto& slot : unfinished()) {
    if (const char* name = slot.load()) {
      unlink(name);
    }
  }
}

}  // namespace ninefold::io
