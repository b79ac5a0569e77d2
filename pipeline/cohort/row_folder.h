#pragma once

#include <filesystem>
#include <string>

#include "pipeline/cohort/batch.h"
#include "pipeline/cohort/row_record.h"
#include "pipeline/report/privacy.h"

namespace ninefold::cohort {

/// A row's record ends in .json, its picture in .jpg, and a pair's slices in .png.
std::filesystem::path beside_records(const Batch& batch, std::string_view id,
                                     std::string_view ending);

/// A row's files as an earlier run, or a person, left them.
class RowFolder {
 public:
  RowFolder(const Batch& batch, const Row& row);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path kept(std::string_view ending) const;
  [[nodiscard]] const RowRecord& record() const { return record_; }
  /// Takes the batch's base off a path.
  [[nodiscard]] report::Rename as_typed() const;

  /// Whether the recorded run's files are there, and include all that are now `wanted`.
  [[nodiscard]] bool is_complete(const std::set<std::string>& wanted) const;
  /// Whether someone has replaced one of them, as with `register --pick`.
  [[nodiscard]] bool was_changed() const;

  /// Commits a run, with its `record` last. What the batch did not write, and what an older method
  /// did, is set aside. The earlier run's other files go, unless they are of the same run and
  /// `stay`. Returns the summary's cells.
  Cells commit(jobs::JobFrame& frame, RowRecord record, bool stay) const;
  /// Moves a recorded result away whole, since it is not what the row now asks for.
  void retire() const;

 private:
  /// The files there under our names. Those of a warp count only if they are recorded or `wanted`,
  /// since people keep other programs' warps beside a linear result.
  [[nodiscard]] std::vector<std::string> outputs(const std::set<std::string>& wanted = {}) const;
  [[nodiscard]] bool is_recorded(const std::string& file) const;
  [[nodiscard]] std::optional<std::string> older_method() const;
  void forget(io::OutputSet& files) const;

  const Batch* batch_;
  const RowKind* kind_;
  std::filesystem::path path_;
  RowRecord record_;
};

}  // namespace ninefold::cohort
