#include "pipeline/cohort/batch_folder.h"

#include <algorithm>

#include "pipeline/cohort/overview.h"
#include "pipeline/cohort/row_folder.h"
#include "pipeline/io/base/output_file.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/jobs/output_folder.h"
#include "transforms/formatted.h"

namespace ninefold::cohort {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFolderFormat = "1";
constexpr std::size_t kMaxIdBytes = 200;

void check_id(const std::string& id) {
  const std::string lower = io::lower_case(id);
  const auto is_forbidden = [](unsigned char c) { return c < ' ' || c == '/' || c == '\\'; };
  if (id.empty() || id.size() > kMaxIdBytes || id.starts_with('.') ||
      std::ranges::any_of(id, is_forbidden)) {
    throw InputError(formatted(
        "the id '{}' cannot name a folder. Use 1 to {} bytes, with no slash, no line break and no "
        "dot at the start",
        io::excerpt(id), kMaxIdBytes));
  }
  if (lower == kRecordFolder || is_overview_name(lower) ||
      (lower.starts_with("summary") && lower.ends_with(".csv"))) {
    throw InputError(formatted("the id '{}' names one of the batch's own files. Change it", id));
  }
}

/// A row replaces or removes the outputs in its folder, so no row may read those.
void check_input(const Batch& batch, const RowKind& kind, const std::set<std::string>& ids,
                 const fs::path& input) {
  const auto resolved = [](const fs::path& path) {
    std::error_code unreadable;
    return fs::weakly_canonical(fs::absolute(path, unreadable), unreadable);
  };
  // A link may lie in a row's folder, or lead there.
  std::error_code absent;
  for (const fs::path& file : {input, fs::is_symlink(input, absent) ? resolved(input) : input}) {
    if (kind.job->output_of(file.filename().string()) == nullptr) {
      continue;
    }
    const fs::path folder = resolved(fs::absolute(file).parent_path());
    if (const std::string id = folder.filename().string();
        ids.contains(id) && folder == resolved(batch.folder / id)) {
      io::refuse(input, "the row '{}' would replace this input. Write the batch to another folder",
                 id);
    }
  }
}

/// A row's folder and its record serve one kind of job.
void check_kind(const Batch& batch, const Row& row) {
  const RowRecord record = RowFolder(batch, row).record();
  if (!record.request.empty() && record.inputs.contains("series") != row.scans.contains("series")) {
    io::refuse(batch.folder / row.id,
               "it holds the results of a batch of {}. Write this batch to another folder",
               record.inputs.contains("series") ? "series" : "pairs");
  }
}

void check_rows(const Batch& batch, const Table& table, const Request& usual,
                std::span<const fs::path> more_inputs) {
  std::set<std::string> ids;
  for (const Row& row : table.rows) {
    ids.insert(row.id);
  }
  for (const fs::path& input : more_inputs) {
    check_input(batch, *table.kind, ids, input);
  }
  for (const fs::path& shared : usual.inputs) {
    if (!fs::exists(shared)) {
      io::refuse(shared, "there is no such file. Correct its name");
    }
    check_input(batch, *table.kind, ids, shared);
  }
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    try {
      check_id(table.rows[row].id);
      check_kind(batch, table.rows[row]);
      for (const fs::path& input : files_of(table.rows[row], batch.request_of)) {
        check_input(batch, *table.kind, ids, input);
      }
    } catch (const InputError& error) {
      throw InputError(table.place(row) + ": " + error.what());
    }
  }
}

}  // namespace

BatchLock open_batch(const Batch& batch, const Table& table,
                     std::span<const fs::path> more_inputs) {
  check_rows(batch, table, shared_request(*table.kind, batch.request_of), more_inputs);
  if (std::error_code absent;
      is_overview_name(table.csv.path.filename().string()) &&
      equivalent(batch.folder / table.csv.path.filename(), table.csv.path, absent)) {
    io::refuse(table.csv.path, "the batch would replace the input. Copy it to another name");
  }
  const fs::path marker = batch.folder / kRecordFolder / "format";
  for (const fs::path& file : overview_paths(batch.folder)) {
    if (fs::exists(file) && !fs::exists(marker)) {
      io::refuse(file,
                 "the batch would replace it, and this is no batch's folder. Move it away, or "
                 "choose another folder");
    }
  }
  const jobs::OutputFolder created(marker.parent_path());
  if (!fs::exists(marker)) {
    io::write_file(marker, std::string(kFolderFormat) + '\n');
  } else if (const std::string text = io::read_start(marker, 16); io::trim(text) != kFolderFormat) {
    io::refuse(batch.folder, "this batch has format '{}'. Update Ninefold, or use another folder",
               io::excerpt(io::trim(text)));
  }
  io::check_outputs(overview_paths(batch.folder, batch.shard), std::span(&table.csv.path, 1));
  return lock_rows(batch.folder, batch.shard.value_or(Shard{}));
}

}  // namespace ninefold::cohort
