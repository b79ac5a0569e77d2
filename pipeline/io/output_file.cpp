#include "pipeline/io/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <random>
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

/// Such as /dev/null, which must never be renamed over.
bool is_stream(const fs::path& path) {
  std::error_code error;
  return fs::is_other(path, error);
}

[[noreturn]] void fail_to_write(const fs::path& path) {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), path.string() + ": cannot be written");
}

}  // namespace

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

OutputFile::OutputFile(fs::path path) : path_(std::move(path)), target_(target_of(path_)) {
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
    std::random_device random;
    temporary_ =
        target_.parent_path() / std::format(".ninefold-{:08x}{:08x}.part", random(), random());
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
  if (descriptor_ < 0) {
    if (errno == ENOSPC || errno == EDQUOT) {
      fail_to_write(path_);
    }
    refuse(path_, "cannot be written: {}",
           errno == ENOENT ? "its folder does not exist. Create it first"
                           : std::generic_category().message(errno));
  }
  if (!temporary_.empty()) {
    replace_unfinished(nullptr, temporary_.c_str());
    if (fs::exists(old)) {
      fs::permissions(temporary_, old.permissions(), error);
    }
  }
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
  if (!temporary_.empty()) {
    unlink(temporary_.c_str());
    replace_unfinished(temporary_.c_str(), nullptr);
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
  if (close(std::exchange(descriptor_, -1)) != 0 ||
      (!temporary_.empty() && rename(temporary_.c_str(), target_.c_str()) != 0)) {
    fail_to_write(path_);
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
