#pragma once

#include <filesystem>
#include <string>

#include "pipeline/cohort/batch.h"
#include "pipeline/cohort/row_record.h"

namespace ninefold::cohort {

/// A row's files as an earlier run, or a person, left them.
class RowFolder {
 public:
  RowFolder(const Batch& batch, const std::string& id);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path record_path() const { return beside_records(".json"); }
  [[nodiscard]] std::filesystem::path thumbnail_path() const { return beside_records(".png"); }
  [[nodiscard]] const RowRecord& record() const { return record_; }

  /// Whether the recorded run's files are there, of every kind that the batch now asks for.
  [[nodiscard]] bool is_complete() const;
  /// Whether someone has replaced one of them, as with `register --pick`.
  [[nodiscard]] bool was_changed() const;

  /// Before new outputs take their names. It moves away what the batch did not write and what an
  /// older method did, and removes the record and, unless they `stay`, its other files. Returns the
  /// name of the folder that now holds a person's files, if any.
  std::string make_way(bool stay) const;
  /// Moves a recorded result away whole, since it is not what the row now asks for.
  void retire() const;

 private:
  [[nodiscard]] std::filesystem::path beside_records(const char* ending) const;
  [[nodiscard]] std::vector<std::string> outputs() const;
  [[nodiscard]] bool is_recorded(const std::string& file) const;
  [[nodiscard]] std::string version_name() const;
  std::string set_aside(const std::vector<std::string>& files, const std::string& stem) const;
  void forget() const;

  const Batch* batch_;
  std::filesystem::path path_;
  RowRecord record_;
};

}  // namespace ninefold::cohort
