#include "pipeline/io/base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <fstream>
#include <map>
#include <optional>
#include <ranges>
#include <system_error>
#include <utility>

#include "pipeline/io/base/refuse.h"
#include "transforms/formatted.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;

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

constexpr std::string_view kSeriesStem = "ninefold_";

std::string series_file_name(int number) { return formatted("{}{:07}.dcm", kSeriesStem, number); }

bool is_series_file(const fs::directory_entry& entry) {
  const std::string name = entry.path().filename().string();
  int number = 0;
  std::from_chars(&name[std::min(name.size(), kSeriesStem.size())], name.data() + name.size(),
                  number);
  return name == series_file_name(number) && !entry.is_directory();
}

void require_room_for_series(const fs::path& folder) {
  std::error_code error;
  if (!fs::exists(folder, error)) {
    return;
  }
  if (!fs::is_directory(folder, error) || access(folder.c_str(), R_OK | W_OK) != 0) {
    refuse(folder, "is not a folder that can be written. Name a new folder for the series");
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!is_series_file(entry)) {
      refuse(folder, "it holds other files than an earlier run's series. Name a new folder");
    }
  }
  struct stat own{};
  struct stat parent{};
  if (fs::equivalent(folder, ".", error) || stat(folder.c_str(), &own) != 0 ||
      stat((folder / "..").c_str(), &parent) != 0 || own.st_dev != parent.st_dev) {
    refuse(folder,
           "it is in use or a mount point, so it cannot be replaced in one step. Name a new folder "
           "in it");
  }
}

void check_series(const fs::path& name, std::span<const fs::path> outputs,
                  std::span<const fs::path> inputs) {
  const fs::path folder = series_folder(name).value();
  const fs::path target = target_of(folder);
  const auto lies_there = [&](const fs::path& path) {
    const fs::path other = target_of(series_folder(path).value_or(path));
    return other == target || other.parent_path() == target;
  };
  if (std::ranges::any_of(inputs, lies_there)) {
    refuse(name, "the series would replace an input. Name a new folder");
  }
  if (std::ranges::count_if(outputs, lies_there) > 1) {
    refuse(name, "a series needs a folder of its own, and another output goes there");
  }
  const OutputSeries trial(folder);
}

[[noreturn]] void fail_to_write(const fs::path& path) {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), path.string() + ": cannot be written");
}

}  // namespace

void fail_to_create(const fs::path& path) {
  if (errno == ENOSPC || errno == EDQUOT) {
    fail_to_write(path);
  }
  refuse(path, "cannot be written: {}",
         errno == ENOENT ? "its folder does not exist. Create it first"
                         : std::generic_category().message(errno));
}

std::array<fs::path, 2> hidden_names(const fs::path& path) {
  return {path.parent_path() / (".ninefold-new-" + path.filename().string()),
          path.parent_path() / (".ninefold-old-" + path.filename().string())};
}

OutputSet::Part OutputSet::start(const OutputSet* set, const fs::path& output) {
  if (set != nullptr && set->owned_.contains(output)) {
    unlink(hidden_names(output)[0].c_str());
    return {output, output, std::make_unique<Scratch>(hidden_names(output)[0])};
  }
  const fs::path target = target_of(output);
  return {output, target, std::make_unique<Scratch>(unused_name(target.parent_path()))};
}

fs::path OutputSet::held(const fs::path& path) const {
  const auto found = std::ranges::find(parts_, path, &Part::output);
  return found == parts_.end() ? fs::path() : found->bytes->path();
}

void OutputSet::finish(OutputSet* set, Part part) {
  OutputSet alone;
  OutputSet& keeper = set != nullptr ? *set : alone;
  const std::scoped_lock lock(keeper.mutex_);
  keeper.parts_.push_back(std::move(part));
  alone.commit();
}

void OutputSet::rename_all() const {
  const bool is_alone = parts_.size() == 1 && removed_.empty() && moved_.empty();
  std::vector<std::pair<fs::path, fs::path>> steps;
  const auto sources = moved_ | std::views::keys;
  std::set<fs::path> leaving(sources.begin(), sources.end());
  const auto hide = [&](const fs::path& path) {
    if (exists(fs::symlink_status(path)) && leaving.insert(path).second) {
      steps.emplace_back(
          path, owned_.contains(path) ? hidden_names(path)[1] : unused_name(path.parent_path()));
    }
  };
  for (const auto& [output, target, bytes] : parts_ | std::views::reverse) {
    if (is_directory(bytes->path())) {
      require_room_for_series(output);
      if (is_alone && renameat2(AT_FDCWD, bytes->path().c_str(), AT_FDCWD, target.c_str(),
                                RENAME_EXCHANGE) == 0) {
        return;
      }
      hide(target);
    } else if (!is_alone && !is_directory(target)) {
      hide(target);
    }
    leaving.insert(output);
  }
  std::ranges::for_each(removed_, hide);
  const std::size_t hidden = steps.size();
  steps.insert(steps.end(), moved_.begin(), moved_.end());
  for (const Part& part : parts_) {
    steps.emplace_back(part.bytes->path(), part.target);
  }
  std::error_code error;
  for (std::size_t done = 0; done < steps.size(); ++done) {
    if (const auto& [from, to] = steps[done]; rename(from.c_str(), to.c_str()) != 0) {
      const int cause = errno;
      for (const auto& [back, moved] : std::span(steps).first(done) | std::views::reverse) {
        fs::rename(moved, back, error);
      }
      errno = cause;
      fail_to_write(done < hidden ? from : to);
    }
  }
  for (const auto& step : std::span(steps).first(hidden)) {
    remove_all(step.second, error);
  }
}

void OutputSet::commit() {
  {
    const auto whole = uninterrupted();
    rename_all();
  }
  parts_.clear();
}

void check_outputs(std::span<const fs::path> outputs, std::span<const fs::path> inputs) {
  std::map<std::pair<dev_t, ino_t>, const fs::path*> read;
  struct stat status{};
  for (const fs::path& input : inputs) {
    if (stat(input.c_str(), &status) == 0) {
      read.try_emplace({status.st_dev, status.st_ino}, &input);
    }
  }
  std::set<fs::path> targets;
  std::map<fs::path, fs::path> folders;  // Those that have taken a new file, with their targets.
  for (const fs::path& output : outputs) {
    if (series_folder(output)) {
      check_series(output, outputs, inputs);
      continue;
    }
    const bool is_new = lstat(output.c_str(), &status) != 0 && errno == ENOENT;
    if (!is_new && is_stream(output)) {
      continue;
    }
    if (!is_new && stat(output.c_str(), &status) == 0 &&
        read.contains({status.st_dev, status.st_ino})) {
      refuse(output, "the output would replace the input {}. Choose another name",
             read.at({status.st_dev, status.st_ino})->string());
    }
    const auto tried = is_new ? folders.find(output.parent_path()) : folders.end();
    const fs::path target =
        tried == folders.end() ? target_of(output) : tried->second / output.filename();
    if (!targets.insert(target).second) {
      refuse(output, "two outputs have this name. Give each its own");
    }
    if (tried == folders.end()) {
      const OutputFile trial(output);
    }
    if (is_new) {
      folders.try_emplace(output.parent_path(), target.parent_path());
    }
  }
}

OutputFile::OutputFile(fs::path path, OutputSet* set) : path_(std::move(path)), set_(set) {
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
  // The target of missing/../scan.nii is a file that no check of that name has seen.
  if (!fs::exists(old) && !fs::exists(fs::absolute(path_).parent_path(), error)) {
    errno = ENOENT;
    fail_to_create(path_);
  }
  if (is_stream(path_)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    part_ = OutputSet::start(set, path_);
    const auto whole = uninterrupted();
    descriptor_ = open(part_.bytes->path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
  if (descriptor_ < 0) {
    fail_to_create(path_);
  }
  if (part_.bytes && fs::exists(old)) {
    fs::permissions(part_.bytes->path(), old.permissions(), error);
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
  if (part_.bytes) {
    OutputSet::finish(set_, std::move(part_));
  }
}

std::optional<fs::path> series_folder(const fs::path& name) {
  constexpr std::string_view kPrefix = "dicom:";
  if (!lower_case(name.native()).starts_with(kPrefix)) {
    return std::nullopt;
  }
  const fs::path folder = name.native().substr(kPrefix.size());
  if (folder.empty()) {
    refuse(name, "it names no folder. Give dicom:DIR");
  }
  return folder.has_filename() ? folder : folder.parent_path();
}

OutputSeries::OutputSeries(const fs::path& folder, OutputSet* set)
    : set_(set), part_(OutputSet::start(set, folder)) {
  require_room_for_series(folder);
  const auto whole = uninterrupted();
  if (mkdir(part_.bytes->path().c_str(), 0777) != 0) {
    fail_to_create(folder);
  }
  if (std::error_code error; fs::exists(folder, error)) {
    fs::permissions(part_.bytes->path(), fs::status(folder).permissions(), error);
  }
}

void OutputSeries::add(std::string_view content) {
  const auto whole = uninterrupted();
  std::ofstream file(part_.bytes->path() / series_file_name(++count_), std::ios::binary);
  file << content;
  file.close();
  if (!file) {
    fail_to_write(part_.output);
  }
}

void OutputSeries::commit() { OutputSet::finish(set_, std::move(part_)); }

void write_file(const fs::path& path, std::string_view content, OutputSet* set) {
  OutputFile file(path, set);
  file.append(content);
  file.commit();
}

}  // namespace ninefold::io
