#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/io/csv.h"
#include "pipeline/jobs/register_job.h"

namespace ninefold::cohort {

/// A row of a batch or a suite. What was left out is empty.
struct Pair {
  std::string id;
  std::filesystem::path fixed;
  std::filesystem::path moving;
  std::filesystem::path fixed_mask = {};
  std::filesystem::path moving_mask = {};
  std::string init = {};
};

struct PairTable {
  io::CsvTable csv;
  std::vector<Pair> pairs;  ///< One for each row, with paths that count from the file's folder.
  std::vector<Note> warnings;

  /// Empty if there is no such column.
  [[nodiscard]] std::string cell(std::size_t row, std::string_view column) const;
  /// A path or a transform's name from the table, as the working folder sees it.
  [[nodiscard]] std::string locate(const std::string& name) const;
  /// Such as "pairs.csv: line 7".
  [[nodiscard]] std::string place(std::size_t row) const;
};

/// The two lists name columns beyond a pair's own. Throws InputError for a table with no rows, or
/// with an id that is missing or repeated.
PairTable read_pairs(const std::filesystem::path& path, std::vector<std::string_view> required = {},
                     const std::vector<std::string_view>& optional = {});

/// The same for a table in memory.
PairTable pairs_in(io::CsvTable csv, std::vector<std::string_view> other_columns = {});

/// The inputs that the pair and the job name.
std::vector<std::filesystem::path> files_of(const Pair& pair, const jobs::RegisterJob& job);

/// `job` for this pair, whose masks and starting pose come before the job's own.
jobs::RegisterJob job_for(const Pair& pair, jobs::RegisterJob job);

}  // namespace ninefold::cohort
