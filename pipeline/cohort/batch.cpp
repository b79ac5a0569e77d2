#include "pipeline/cohort/batch.h"

#include <algorithm>

#include "pipeline/cohort/row_folder.h"
#include "pipeline/io/output_file.h"
#include "pipeline/io/refuse.h"
#include "pipeline/jobs/identifiers.h"
#include "pipeline/jobs/output_folder.h"
#include "pipeline/report/names.h"
#include "pipeline/report/privacy.h"
#include "pipeline/report/snapshot.h"

namespace ninefold::cohort {
namespace {

namespace fs = std::filesystem;
using Cells = std::map<std::string, std::string>;

struct OutputKind {
  std::string_view word;
  std::string_view file;
  jobs::Outputs::Paths jobs::Outputs::* paths;
};
constexpr auto kOutputKinds =
    std::to_array<OutputKind>({{"transform", "transform.tfm", nullptr},
                               {"image", "resampled.nii.gz", &jobs::Outputs::images},
                               {"image", jobs::kFixedCopy, &jobs::Outputs::fixed_copies},
                               {"image", jobs::kMovingCopy, &jobs::Outputs::moving_copies},
                               {"json", "result.json", &jobs::Outputs::results},
                               {"report", "report.html", &jobs::Outputs::reports},
                               {"snapshot", "snapshot.png", &jobs::Outputs::snapshots},
                               {"fitness", "fitness.nrrd", &jobs::Outputs::fitness}});

jobs::Outputs outputs_in(const fs::path& folder, const std::set<std::string>& files) {
  jobs::Outputs outputs;
  for (const OutputKind& kind : kOutputKinds) {
    if (!files.contains(std::string(kind.file))) {
      continue;
    }
    if (kind.paths != nullptr) {
      (outputs.*kind.paths).push_back(folder / kind.file);
    } else {
      outputs.transforms.push_back("itk:" + (folder / kind.file).string());
    }
  }
  return outputs;
}

std::string as_typed(const Batch& batch, const std::string& text) {
  return report::relative_to(text, batch.base.string());
}

void restore_typed_paths(const Batch& batch, report::Record& record) {
  for (std::string* path : {&record.fixed.path, &record.moving.path, &record.fixed.mask_path,
                            &record.moving.mask_path, &record.init_name}) {
    *path = as_typed(batch, *path);
  }
  for (Note& warning : record.result.warnings) {
    warning.message = as_typed(batch, warning.message);
  }
}

Cells named_cells(const Batch& batch, const Pair& pair) {
  return {{"id", pair.id},
          {"fixed", as_typed(batch, pair.fixed.string())},
          {"moving", as_typed(batch, pair.moving.string())}};
}

void add_text(std::string& cell, const std::string& text, const char* between = " ") {
  cell += (cell.empty() || text.empty() ? "" : between) + text;
}

std::string remarks_on(const Batch& batch, const Pair& pair, const Outcome& outcome) {
  std::string remarks;
  for (const char* column : {"error", "reasons", "warnings"}) {
    add_text(remarks, outcome[column], "\n");
  }
  std::vector<std::string> paths = {(batch.folder / pair.id / "output").string(),
                                    (batch.folder / kRecordFolder / "record").string(),
                                    (batch.folder / "row").string()};
  std::ranges::transform(files_of(pair, batch.job), std::back_inserter(paths),
                         [](const fs::path& path) { return path.string(); });
  // A result's warnings have already lost the base, which an error has not.
  for (const std::string& path : std::vector(paths)) {
    paths.push_back(as_typed(batch, path));
  }
  return report::without_folders(remarks, paths);
}

/// Adds the cells that every row has, and takes the base off its messages.
Outcome completed(const Batch& batch, const Pair& pair, Outcome outcome) {
  const std::string remarks = remarks_on(batch, pair, outcome);
  for (auto& [column, text] : outcome.cells) {
    text = as_typed(batch, text);
  }
  outcome.cells.merge(named_cells(batch, pair));
  outcome.cells["remarks"] = remarks;
  return outcome;
}

Cells result_cells(const Result& result) {
  const auto number = [](double value) { return std::format("{:.6g}", value + 0.0); };
  Cells cells{{"verdict", std::string(report::name_of(result.verdict))},
              {"score", number(result.score)},
              {"overlap", number(result.overlap)},
              {"device", result.device},
              {"seconds", std::format("{:.3f}", result.seconds.back().seconds)}};
  if (!result.rivals.empty() && result.score > 0) {
    cells["margin"] = number(1 - result.rivals.front().score / result.score);
  }
  const Parameters& nine = result.parameters;
  auto name = report::kParameterNames.begin();
  for (const Vector3& three : {nine.rotation_deg, nine.translation_mm, nine.scale}) {
    for (const double value : three) {
      cells[std::string(*name++)] = number(value);
    }
  }
  for (const auto& [column, notes] :
       {std::pair("reasons", &result.reasons), std::pair("warnings", &result.warnings)}) {
    for (const Note& note : *notes) {
      add_text(cells[column], note.message);
    }
  }
  return cells;
}

void remove_killed_runs_files(const fs::path& folder) {
  for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    if (const std::string name = path.filename().string();
        name.starts_with(".ninefold-") && name.ends_with(".part")) {
      fs::remove(path);
    }
  }
}

/// With `adds`, the row's earlier files are of the same run and stay.
Cells register_row(const Batch& batch, const jobs::RegisterJob& job, const RowFolder& row,
                   RowRecord record, bool adds, Runner& runner, const Monitor& monitor) {
  const jobs::OutputFolder created(row.path());
  remove_killed_runs_files(row.path());
  FinishedJob finished = runner.run(job, monitor);
  restore_typed_paths(batch, finished.computed.record);
  io::OutputSet files;
  const report::Record written = jobs::write_job(
      job.outputs, finished.computed, runner.devices().threads(), finished.started, files);
  files.gather([&] { io::write_file(row.thumbnail_path(), report::thumbnail_png(written)); });
  if (adds) {
    record.files = row.record().files;
    record.fingerprints = row.record().fingerprints;
  }
  for (const std::string& file : batch.files) {
    const fs::path held = files.held(row.path() / file);
    record.files.insert(file);
    record.fingerprints[file] = held.empty() ? "" : fingerprint_of(held);
  }
  record.summary = result_cells(written.result);
  if (const std::string aside = row.make_way(adds); !aside.empty()) {
    add_text(
        record.summary["warnings"],
        std::format("It was redone, and the files that the batch had not written are now in {}/.",
                    aside));
  }
  files.gather([&] { write_record(row.record_path(), record); });
  files.commit();
  return record.summary;
}

Outcome finish_row(const Batch& batch, const Pair& pair, Runner& runner, const Monitor& monitor) {
  const RowFolder row(batch, pair.id);
  bool is_same = false;
  try {
    jobs::RegisterJob job = job_for(pair, batch.job);
    job.outputs = outputs_in(row.path(), batch.files);
    const RowRecord wanted = record_for(job);
    is_same = is_same_run(row.record(), wanted);
    if (!is_same || !row.is_complete()) {
      return {register_row(batch, job, row, wanted, is_same, runner, monitor), false};
    }
  } catch (const Cancelled&) {
    throw;
  } catch (...) {
    if (!is_same) {
      row.retire();
    }
    throw;
  }
  Cells cells = row.record().summary;
  if (row.was_changed()) {
    add_text(cells["warnings"],
             "Its files have changed since the batch wrote them, and this summary is of the "
             "batch's own answer. Delete the row's folder to have it redone.");
  }
  return {cells, true};
}

}  // namespace

std::set<std::string> output_files(std::string_view kinds) {
  std::set<std::string> files;
  const std::vector<std::string_view> words = io::split(kinds, ", ");
  for (const std::string_view word : words.empty() ? std::vector{kinds} : words) {
    if (std::ranges::count(kOutputKinds, word, &OutputKind::word) == 0) {
      throw InputError(std::format(
          "--outputs: expected any of transform, image, json, report, snapshot and fitness, not "
          "'{}'.",
          word));
    }
    for (const OutputKind& kind : kOutputKinds) {
      if (kind.word == word) {
        files.emplace(kind.file);
      }
    }
  }
  return files;
}

bool is_output_name(std::string_view file) {
  return std::ranges::count(kOutputKinds, file, &OutputKind::file) > 0;
}

std::string Outcome::operator[](const std::string& column) const {
  const auto found = cells.find(column);
  return found == cells.end() ? "" : found->second;
}

Outcome failure(const Batch& batch, const Pair& pair, const std::string& error) {
  const Cells cells = {{"verdict", "failed"},
                       {"error", jobs::without_identifiers(error, files_of(pair, batch.job))}};
  return completed(batch, pair, {cells, false, error});
}

Outcome run_row(const Batch& batch, const Pair& pair, Runner& runner, const Monitor& monitor) {
  try {
    return completed(batch, pair, finish_row(batch, pair, runner, monitor));
  } catch (const Cancelled&) {
    throw;
  } catch (const std::bad_alloc&) {
    return failure(batch, pair, "out of memory");
  } catch (const std::exception& error) {
    return failure(batch, pair, error.what());
  }
}

}  // namespace ninefold::cohort
