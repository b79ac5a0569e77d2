#include "pipeline/cohort/batch.h"

#include <algorithm>

#include "pipeline/cohort/row_record.h"
#include "pipeline/io/output_file.h"
#include "pipeline/io/refuse.h"
#include "pipeline/jobs/output_folder.h"
#include "pipeline/report/names.h"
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

Cells named_cells(const Pair& pair) {
  return {{"id", pair.id}, {"fixed", pair.fixed.string()}, {"moving", pair.moving.string()}};
}

void add_sentence(std::string& cell, const std::string& sentence) {
  cell += (cell.empty() ? "" : " ") + sentence;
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
      add_sentence(cells[column], note.message);
    }
  }
  return cells;
}

/// Moves the files into a new folder within theirs, and returns its name.
std::string set_aside(const fs::path& folder, const std::vector<std::string>& files, const std::string& stem) {
  std::string name = stem;
  for (int number = 2; fs::exists(folder / name); ++number) {
    name = std::format("{}-{}", stem, number);
  }
  fs::create_directory(folder / name);
  for (const std::string& file : files) {
    fs::rename(folder / file, folder / name / file);
  }
  return name;
}

/// Removes what a killed run left, and the outputs that would contradict the new ones.
void clear_row(const fs::path& folder, const std::set<std::string>& stale) {
  for (const fs::path& path : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    const std::string name = path.filename().string();
    if ((name.starts_with(".ninefold-") && name.ends_with(".part")) || stale.contains(name)) {
      fs::remove(path);
    }
  }
}

Outcome finish_row(const Batch& batch, const Pair& pair, Runner& runner, const Monitor& monitor) {
  const fs::path folder = batch.folder / pair.id;
  const fs::path record_path = batch.folder / kRecordFolder / (pair.id + ".json");
  const fs::path thumbnail_path = batch.folder / kRecordFolder / (pair.id + ".png");
  jobs::RegisterJob job = job_for(pair, batch.job);
  job.outputs = outputs_in(folder, batch.files);

  RowRecord old = read_record(record_path);
  RowRecord record{request_of(job), {}, batch.files, {}, {}, current_method()};
  const bool outdated = old.method < record.method;
  const bool unchanged =
      !outdated && same_request(old.request, record.request) && are_current(old.inputs);
  const auto is_there = [&](const std::string& file) {
    return old.files.contains(file) && fs::exists(folder / file) && !fs::is_empty(folder / file);
  };
  if (unchanged && std::ranges::all_of(batch.files, is_there) && fs::exists(thumbnail_path)) {
    if (!replaced_files(old, folder).empty()) {
      add_sentence(old.summary["warnings"],
                   "Its files have changed since the batch wrote them, and this summary is of the "
                   "batch's own answer. Delete the row's folder to have it redone.");
    }
    return {old.summary, true};
  }

  const jobs::OutputFolder created(folder);
  const FinishedJob finished = runner.run(job, monitor);
  const std::vector<std::string> replaced = replaced_files(old, folder);
  const std::string aside = replaced.empty() ? "" : set_aside(folder, replaced, "replaced");
  if (const std::vector<std::string> older = present_files(old, folder);
      outdated && !older.empty()) {
    set_aside(folder, older, std::format("version-{}.{}", old.method[0], old.method[1]));
  }
  if (unchanged) {
    record.files.merge(old.files);
    record.fingerprints = old.fingerprints;
    old.files.clear();
  }
  clear_row(folder, old.files);
  fs::remove(record_path);
  const report::Record written =
      jobs::write_job(job.outputs, finished.computed, runner.devices().threads(), finished.started);
  io::write_file(thumbnail_path, report::thumbnail_png(written));
  for (const std::string& file : present_files(record, folder)) {
    record.fingerprints[file] = fingerprint_of(folder / file);
  }
  record.inputs = finished.inputs;
  record.summary = result_cells(written.result);
  if (!aside.empty()) {
    add_sentence(
        record.summary["warnings"],
        std::format("It was redone, and the files that had been changed by hand are now in {}/.",
                    aside));
  }
  write_record(record_path, record);
  return {record.summary, false};
}

}  // namespace

std::set<std::string> output_files(std::string_view kinds) {
  std::set<std::string> files;
  const std::vector<std::string_view> words = io::split(kinds, ", ");
  for (const std::string_view word : words.empty() ? std::vector{kinds} : words) {
    const auto kind = std::ranges::find(kOutputKinds, word, &OutputKind::word);
    if (kind == kOutputKinds.end()) {
      throw InputError(std::format(
          "--outputs: expected any of transform, image, json, report, snapshot and fitness, not "
          "'{}'.",
          word));
    }
    files.emplace(kind->file);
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

Outcome failure(const Pair& pair, const std::string& error) {
  Outcome outcome{named_cells(pair)};
  outcome.cells.insert({{"verdict", "failed"}, {"error", error}});
  return outcome;
}

Outcome run_row(const Batch& batch, const Pair& pair, Runner& runner, const Monitor& monitor) {
  try {
    Outcome outcome = finish_row(batch, pair, runner, monitor);
    outcome.cells.merge(named_cells(pair));
    return outcome;
  } catch (const Cancelled&) {
    throw;
  } catch (const std::bad_alloc&) {
    return failure(pair, "out of memory");
  } catch (const std::exception& error) {
    return failure(pair, error.what());
  }
}

}  // namespace ninefold::cohort
