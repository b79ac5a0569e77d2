#pragma once

#include <map>
#include <set>

#include "pipeline/cohort/pairs.h"
#include "pipeline/cohort/runner.h"

// A batch's folder holds one folder for each row, and in `_batch` a record of how each was made.
// A row is finished once its record exists, so any number of processes may share out the rows.
namespace ninefold::cohort {

inline constexpr std::string_view kRecordFolder = "_batch";
inline constexpr std::string_view kDefaultOutputs = "transform,image,json,report";

struct Batch {
  std::filesystem::path folder;
  jobs::RegisterJob job;        ///< What all rows share.
  std::set<std::string> files;  ///< Their names in a row's folder.
};

/// The files that a list such as "transform,json" stands for.
std::set<std::string> output_files(std::string_view kinds);
/// Whether any kind of output has this name.
bool is_output_name(std::string_view file);

struct Outcome {
  /// The row's cells in the summary, by column.
  std::map<std::string, std::string> cells;
  bool kept = false;  ///< An earlier run had finished it.

  /// Empty if it does not apply.
  [[nodiscard]] std::string operator[](const std::string& column) const;
  [[nodiscard]] bool failed() const { return cells.contains("error"); }
};

Outcome failure(const Pair& pair, const std::string& error);

/// Registers the pair, unless its files exist and were made from the same inputs and options.
/// It throws only `Cancelled`: a failure is an outcome.
Outcome run_row(const Batch& batch, const Pair& pair, Runner& runner, const Monitor& monitor = {});

}  // namespace ninefold::cohort
