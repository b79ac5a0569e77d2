#include "pipeline/report/privacy.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <filesystem>

#include "pipeline/notes.h"
#include "pipeline/report/json.h"

namespace ninefold::report {
namespace {

/// The name in `FILE#NAME` may hold a slash.
std::size_t folder_length(const std::string& path) {
  std::size_t end = path.find('#');
  for (std::error_code absent; end != std::string::npos &&
                               !std::filesystem::is_regular_file(path.substr(0, end), absent);) {
    end = path.find('#', end + 1);
  }
  return path.rfind('/', end) + 1;
}

void rename_paths(Settings& settings, const Rename& rename) {
  for (Setting& setting : settings) {
    if (setting.is_path && !setting.text.empty()) {
      setting.text = rename(setting.text);
      setting.json = to_text({{Json::parse(setting.json).begin().key(), setting.text}}, -1);
    }
  }
}

}  // namespace

std::string page_name(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_directory(path, absent) ? "FOLDER" : path.substr(folder_length(path));
}

std::string modality_word(std::string_view code) {
  constexpr auto kWords = std::to_array<std::array<std::string_view, 2>>({{"CT", "CT"},
                                                                          {"MR", "MR"},
                                                                          {"PT", "PET"},
                                                                          {"NM", "SPECT"},
                                                                          {"US", "ultrasound"},
                                                                          {"XA", "angiography"},
                                                                          {"RTDOSE", "dose"}});
  const auto* found = std::ranges::find(kWords, code, [](const auto& row) { return row[0]; });
  return std::string(found == kWords.end() ? "" : found->back());
}

std::vector<Note> renamed(std::vector<Note> notes, const Rename& rename) {
  for (Note& note : notes) {
    note = with_file(note, rename(note.file));
  }
  return notes;
}

Record renamed(Record record, const Rename& rename) {
  for (std::string* path : {&record.fixed.path, &record.moving.path, &record.fixed.mask_path,
                            &record.moving.mask_path, &record.fixed.region_path}) {
    *path = rename(*path);
  }
  rename_paths(record.settings, rename);
  record.result.warnings = renamed(record.result.warnings, rename);
  return record;
}

Record for_page(Record record) {
  for (std::string* series : {&record.fixed.series, &record.moving.series}) {
    if (series->find('.') == std::string::npos) {
      continue;
    }
    for (Note& note : record.result.warnings) {
      if (const auto reading = note.values.find("reading"); reading != note.values.end()) {
        boost::replace_all(std::get<std::string>(reading->second), *series, "UID");
      }
    }
    *series = "UID";
  }
  return renamed(std::move(record), page_name);
}

SeriesRecord renamed(SeriesRecord record, const Rename& rename) {
  std::ranges::transform(record.paths, record.paths.begin(), rename);
  record.reference = rename(record.reference);
  rename_paths(record.settings, rename);
  record.warnings = renamed(record.warnings, rename);
  return record;
}

}  // namespace ninefold::report
