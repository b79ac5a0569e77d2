#include "pipeline/cohort/overview.h"

#include <algorithm>
#include <fstream>

#include "pipeline/io/base/output_file.h"
#include "pipeline/io/base/text.h"
#include "transforms/formatted.h"

namespace ninefold::cohort {
namespace {

bool is_shard_overview(std::string_view name) {
  using Pieces = std::vector<std::string_view>;
  const Pieces pieces = io::split(name, "0123456789");
  return (pieces == Pieces{"summary-", "-of-", ".csv"} ||
          pieces == Pieces{"index-", "-of-", ".html"}) &&
         name.starts_with(pieces.front()) && name.ends_with(pieces.back());
}

/// Where the mark of an overview's file is kept. No id gives a name with this ending.
std::filesystem::path mark_path(const std::filesystem::path& file) {
  return file.parent_path() / kRecordFolder / (file.filename() += ".mark");
}

std::string mark_of(const std::filesystem::path& file, const RowKind& kind) {
  return formatted("{} {}", kind.job->command, io::fingerprint_of(file));
}

bool is_unchanged(const std::filesystem::path& file, const RowKind& kind) {
  std::string mark;
  return std::getline(std::ifstream(mark_path(file)), mark) && mark == mark_of(file, kind);
}

void write_summary(const std::filesystem::path& path, const Summary& summary,
                   io::OutputSet& files) {
  std::vector<std::string> cells(summary.columns().size());
  std::ranges::transform(summary.columns(), cells.begin(), &Summary::Column::name);
  std::string text = io::csv_line(cells);
  for (std::size_t row = 0; row < summary.outcomes().size(); ++row) {
    std::ranges::transform(summary.columns(), cells.begin(), [&](const Summary::Column& column) {
      return summary.cell(row, column);
    });
    text += io::csv_line(cells);
  }
  io::write_file(path, text, &files);
}

}  // namespace

bool is_overview_name(std::string_view name) {
  return name == "summary.csv" || name == "index.html" || is_shard_overview(name);
}

std::array<std::filesystem::path, 2> overview_paths(const std::filesystem::path& folder,
                                                    const std::optional<Shard>& shard) {
  const std::string part = shard ? formatted("-{}-of-{}", shard->index, shard->count) : "";
  return {folder / ("summary" + part + ".csv"), folder / ("index" + part + ".html")};
}

std::vector<Note> write_overview(const Batch& batch, const Summary& summary, int threads) {
  const auto [table, page] = overview_paths(batch.folder, batch.shard);
  const std::string html = index_page(batch, summary, table.filename().string(), threads);
  io::OutputSet files;
  files.own(table);
  files.own(page);
  write_summary(table, summary, files);
  io::write_file(page, html, &files);
  std::vector<std::string> changed;
  for (const auto& entry : std::filesystem::directory_iterator(batch.folder)) {
    const std::filesystem::path& file = entry.path();
    if (file == table || file == page ||
        (!batch.shard && is_shard_overview(file.filename().string()))) {
      files.remove(mark_path(file));
      if (is_unchanged(file, summary.kind())) {
        files.remove(file);
      } else if (entry.is_regular_file()) {
        changed.push_back(file.filename());
      }
    }
  }
  const auto aside =
      jobs::set_aside(batch.folder, changed, batch.folder / kRecordFolder / "replaced", files);
  for (const auto& file : {table, page}) {
    io::write_file(mark_path(file), mark_of(files.held(file), summary.kind()), &files);
  }
  files.commit();
  if (!batch.shard) {  // No other batch can be writing, so runs that were killed have left these.
    jobs::sweep(batch.folder / kRecordFolder, ".ninefold-");
    std::ranges::for_each(
        std::array{"new-summary", "old-summary", "new-index", "old-index"},
        [&](const std::string& name) { jobs::sweep(batch.folder, ".ninefold-" + name); });
  }
  const Note told{"set_aside",
                  "the earlier summary or page may hold changes, and is now in " + aside.string()};
  return aside.empty() ? std::vector<Note>() : std::vector{told};
}

void withdraw_overview(const Batch& batch, const RowKind& kind) {
  for (const auto& file : overview_paths(batch.folder)) {
    if (std::error_code gone; is_unchanged(file, kind)) {
      remove(file, gone);
    }
  }
}

}  // namespace ninefold::cohort
