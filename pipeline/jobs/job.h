#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ninefold/result.h"
#include "pipeline/device/devices.h"
#include "pipeline/jobs/earlier_files.h"
#include "pipeline/jobs/output_folder.h"

namespace ninefold::jobs {

using Paths = std::vector<std::filesystem::path>;

/// The files to write. Nothing is computed for a kind that is not asked for.
struct Outputs {
  /// Each with its kind. A transform's name may start with its format's prefix.
  std::vector<std::pair<std::string, std::filesystem::path>> named = {};
  std::optional<std::filesystem::path> folder = {};  ///< For the command's usual files.
  /// In their place, for a batch, which also answers for what the folder already holds.
  std::optional<std::set<std::string>> row_files = {};
  std::set<std::string> more_files = {};  ///< Beside the usual ones.
  Fingerprints kept = {};  ///< Of the files that a row keeps from the same run, made earlier.
};

/// What every job runs in: its device, its clock, and its outputs, which appear together in
/// `commit` or not at all.
class JobFrame {
 public:
  /// Starts the clock, and takes the folder. The job starts the devices, once it knows its size.
  JobFrame(const JobKind& kind, const Outputs& outputs, Devices& devices, Monitor monitor = {});

  [[nodiscard]] Devices& devices() const { return *devices_; }
  [[nodiscard]] const Monitor& monitor() const { return monitor_; }
  /// For reading and writing. A batch's row has its share of the devices' threads.
  [[nodiscard]] int threads() const;

  /// Ends a stage that began when the last one ended.
  void time(std::string stage);
  /// The same for stages that have timed themselves.
  void time(const std::vector<StageTime>& stages);
  [[nodiscard]] const std::vector<StageTime>& times() const { return times_; }
  [[nodiscard]] std::vector<StageTime> times_and_total() const;

  [[nodiscard]] Paths paths(std::string_view kind) const;
  [[nodiscard]] bool wants(std::string_view kind) const { return !paths(kind).empty(); }
  /// Whether the folder is to have this file, or this subfolder, whose files the job then adds.
  [[nodiscard]] bool holds(std::string_view name) const {
    return names_.contains(std::string(name));
  }
  /// One more file of the folder, such as "transforms/01.tfm". Returns the name to write it by.
  std::filesystem::path add(const std::string& name);
  /// To be called before any long work. Throws InputError if an output, or one of `more`, cannot be
  /// written, or would replace one of `inputs` or a file that no earlier run left.
  void check(Paths inputs, Paths more = {});

  /// Of each file of the folder. It is empty for one that was not written.
  [[nodiscard]] Fingerprints fingerprints() const;

  /// For the writers. Several threads may use it, and `write`.
  io::OutputSet* files() { return &files_; }
  void write(std::string_view kind, std::string_view content);
  /// To be called last. Returns the text as it is written, with the folder's fingerprints.
  std::string write_json(std::string json);
  /// Throws Cancelled if a stop was requested, and otherwise finishes.
  void commit();

 private:
  using Clock = std::chrono::steady_clock;

  /// The folder's files. They take over any named output that lies there under one of our names.
  std::set<std::string> own_files();

  const JobKind* kind_;
  Outputs outputs_;
  Devices* devices_;
  Monitor monitor_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point lap_ = started_;
  std::vector<StageTime> times_;
  std::optional<LockedFolder> folder_;
  std::map<std::filesystem::path, OutputFolder> subfolders_;
  std::set<std::string> names_;  ///< Within the folder.
  Paths inputs_;
  Paths checked_;  ///< The outputs, against those.
  EarlierFiles earlier_;
  io::OutputSet files_;
};

}  // namespace ninefold::jobs
