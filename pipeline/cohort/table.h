#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/cohort/row_record.h"
#include "pipeline/cohort/runner.h"
#include "pipeline/io/base/csv.h"
#include "pipeline/jobs/series/realign_job.h"

namespace ninefold::cohort {

/// The column that holds options as a command line spells them.
inline constexpr std::string_view kOptionsColumn = "options";
/// What a table's rows are. Each list has blanks between its words.
struct RowKind {
  const jobs::JobKind* job;
  std::string_view scans;           ///< The columns that name them.
  std::string_view pictures;        ///< The endings of those beside a row's record.
  std::string_view summary;         ///< Our columns there.
  std::string_view if_filled = {};  ///< More, which are left out if no row has them.
};
extern const RowKind kPairRows;
extern const RowKind kSeriesRows;

/// A row of a batch or a suite.
struct Row {
  std::string id = {};
  /// By column. One that was left out is empty.
  std::map<std::string, std::filesystem::path> scans = {{"fixed", ""}, {"moving", ""}};
  std::map<std::string, std::string> options = {};  ///< The cells that give any, as typed.
  std::filesystem::path folder = {};                ///< The files that those name count from here.

  [[nodiscard]] const RowKind& kind() const {
    return scans.contains("series") ? kSeriesRows : kPairRows;
  }
};

class RowFolder;
struct RowRun {
  Cells cells;
  std::optional<FinishedJob> pair = {};
};

/// What a row asks for, once its own options have replaced those that all rows share. It is all
/// that a batch knows of the row's job.
struct Request {
  jobs::Paths inputs;
  std::function<RowRecord()> record;  ///< Of the request and its inputs, as they are now.
  /// Leaves the commit to the caller. Without a folder, which only a pair may lack, it only
  /// computes.
  std::function<RowRun(jobs::JobFrame&, Runner&, const RowFolder*)> run;
  std::set<std::string> files = {};     ///< Their names in the row's folder.
  bool strict = true;                   ///< An ambiguous verdict counts against the run.
  std::optional<Options> options = {};  ///< Of a pair.
};
Request request_of(const jobs::RegisterJob& job);
Request request_of(const jobs::RealignJob& job);
/// The files that these names stand for, without those that are empty.
jobs::Paths files_named(jobs::Paths names);

/// Throws InputError for options that cannot be read. An empty row gets the shared ones. Several
/// threads may call it.
using RequestReader = std::function<Request(const Row&)>;

/// The options of a kind of row, with underscores for hyphens, and whether a column may give each.
using OptionColumns = std::map<std::string, bool> (*)(const RowKind&);

/// Every `count`th row, starting at `index`.
struct Shard {
  std::size_t index = 0;
  std::size_t count = 1;
};

struct Table {
  io::CsvTable csv;
  std::vector<Row> rows;                   ///< With paths that count from the file's folder.
  std::vector<std::size_t> other_columns;  ///< The user's own, such as age.
  const RowKind* kind = &kPairRows;

  /// Empty if there is no such column.
  [[nodiscard]] std::string cell(std::size_t row, std::string_view column) const;
  /// Such as "pairs.csv: line 7".
  [[nodiscard]] std::string place(std::size_t row) const;
  /// Of this shard, those whose id matches any of the shell's `patterns`, or all if there are none.
  /// Throws InputError for a pattern that matches no row of the table.
  [[nodiscard]] std::vector<std::size_t> rows_of(const Shard& shard,
                                                 std::span<const std::string> patterns = {}) const;
  /// The table with these rows alone.
  [[nodiscard]] Table part(std::span<const std::size_t> chosen) const;
};

/// The columns that have a title and are not among `known`. Throws InputError for one that seems
/// meant to be read, or is named after one of the `options`, since every row would run without it.
std::vector<std::size_t> other_columns(const io::CsvTable& table,
                                       std::span<const std::string_view> known,
                                       std::span<const std::string_view> options);

/// A batch's table, which may have the column `series` in place of `fixed` and `moving`.
io::CsvTable read_batch_table(const std::filesystem::path& path);

/// `more_columns` are the caller's to read. Throws InputError for a table with no rows, or with an
/// id that is missing or repeated.
Table table_of(io::CsvTable csv, OptionColumns options,
               std::vector<std::string_view> more_columns = {});

/// A path or a transform's name from a table in `folder`, as the working folder sees it.
std::string locate(const std::filesystem::path& folder, const std::string& name);

/// Throws InputError for a row that lacks a scan.
Request request_for(const Row& row, const RequestReader& read);

/// That of a row with no scans and no options. Throws InputError for what would fail every row.
Request shared_request(const RowKind& kind, const RequestReader& read);
/// The inputs of a row, as far as its options can be read.
jobs::Paths files_of(const Row& row, const RequestReader& read);

}  // namespace ninefold::cohort
