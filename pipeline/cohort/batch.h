#pragma once

#include <map>
#include <set>

#include "pipeline/cohort/pairs.h"
#include "pipeline/cohort/runner.h"
#include "pipeline/jobs/own_files.h"

// A batch's folder holds one folder for each row, and in `_batch` a record of how each was made.
// A row is finished once its record exists, so any number of processes may share out the rows.
namespace ninefold::cohort {

using jobs::kRecordFolder;
inline constexpr std::string_view kDefaultOutputs = "transform,image,json,report";

struct Batch {
  std::filesystem::path folder;
  jobs::RegisterJob job;        ///< What all rows share.
  std::set<std::string> files;  ///< Their names in a row's folder.
  /// A folder that was put before the paths as typed, for a process that works in another one. It
  /// is taken off them again in whatever is written.
  std::filesystem::path base = {};
};

/// The files that a list such as "transform,json" stands for.
std::set<std::string> output_files(std::string_view kinds);
/// Whether any kind of output has this name.
bool is_output_name(std::string_view file);

struct Outcome {
  /// The row's cells in the summary, by column. `remarks` has its messages for the page, a line
  /// each.
  std::map<std::string, std::string> cells;
  bool kept = false;  ///< An earlier run had finished it.
  /// For the terminal, where it may name what no file of ours should.
  std::string full_error = {};

  /// Empty if it does not apply.
  [[nodiscard]] std::string operator[](const std::string& column) const;
  [[nodiscard]] bool failed() const { return cells.contains("error"); }
};

Outcome failure(const Batch& batch, const Pair& pair, const std::string& error);

/// Registers the pair, unless its files exist and were made from the same inputs and options.
/// It throws only `Cancelled`: a failure is an outcome.
Outcome run_row(const Batch& batch, const Pair& pair, Runner& runner, const Monitor& monitor = {});

}  // namespace ninefold::cohort
