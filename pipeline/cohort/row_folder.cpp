#include "pipeline/cohort/row_folder.h"

#include <algorithm>

#include "pipeline/cohort/overview.h"
#include "pipeline/io/base/text.h"
#include "pipeline/notes.h"
#include "pipeline/report/shared_errors.h"
#include "transforms/formatted.h"

namespace ninefold::cohort {

namespace fs = std::filesystem;

fs::path beside_records(const Batch& batch, std::string_view id, std::string_view ending) {
  return batch.folder / kRecordFolder / std::string(id).append(ending);
}

RowFolder::RowFolder(const Batch& batch, const Row& row)
    : batch_(&batch),
      kind_(&row.kind()),
      path_(batch.folder / row.id),
      record_(read_record(kept(".json"))) {}

report::Rename RowFolder::as_typed() const {
  return [this](const std::string& path) { return report::relative_to(path, batch_->base); };
}

fs::path RowFolder::kept(std::string_view ending) const {
  return beside_records(*batch_, path_.filename().string(), ending);
}

std::vector<std::string> RowFolder::outputs(const std::set<std::string>& wanted) const {
  const auto is_ours = [&](const std::string& name) {
    const jobs::OutputKind* output = kind_->job->output_of(name);
    return output != nullptr &&
           ((output->choice != jobs::OutputKind::warp && output->kind != "jacobian") ||
            record_.files.contains(name) || wanted.contains(name));
  };
  std::vector<std::string> names;
  std::error_code absent;
  for (const auto& entry : fs::recursive_directory_iterator(
           path_, fs::directory_options::skip_permission_denied, absent)) {
    if (const std::string name = entry.path().lexically_relative(path_).string();
        is_ours(name) && name.find("/.") == std::string::npos && entry.is_regular_file() &&
        entry.file_size() > 0) {
      names.push_back(name);
    }
  }
  return names;
}

bool RowFolder::is_recorded(const std::string& file) const {
  const auto known = record_.fingerprints.find(file);
  return record_.files.contains(file) &&
         (known == record_.fingerprints.end() || io::matches(known->second, path_ / file));
}

bool RowFolder::is_complete(const std::set<std::string>& wanted) const {
  const std::vector<std::string> present = outputs();
  const auto is_done = [&](const std::string& file) {
    const auto known = record_.fingerprints.find(file);
    const bool was_not_due = known != record_.fingerprints.end() && known->second.empty();
    return record_.files.contains(file) && (was_not_due || std::ranges::count(present, file) > 0);
  };
  // What is wanted may be a subfolder, which needs every file that it had.
  const auto is_lost = [&](const std::string& file) {
    const jobs::OutputKind* output = kind_->job->output_of(file);
    return output != nullptr && wanted.contains(std::string(output->file)) && !is_done(file);
  };
  return std::ranges::all_of(wanted, is_done) && std::ranges::none_of(record_.files, is_lost) &&
         std::ranges::all_of(io::split(kind_->pictures),
                             [&](std::string_view ending) { return exists(kept(ending)); });
}

bool RowFolder::was_changed() const {
  return std::ranges::any_of(outputs(), [&](const std::string& file) {
    return record_.files.contains(file) && !is_recorded(file);
  });
}

std::optional<std::string> RowFolder::older_method() const {
  const auto [major, minor] = record_.method;
  return record_.method < current_method() ? std::optional(formatted("version-{}.{}", major, minor))
                                           : std::nullopt;
}

void RowFolder::forget(io::OutputSet& files) const {
  for (const std::string_view ending : {".json", ".jpg", ".png"}) {
    files.remove(kept(ending));
  }
  withdraw_overview(*batch_, *kind_);
}

Cells RowFolder::commit(jobs::JobFrame& frame, RowRecord record, bool stay) const {
  if (stay) {
    record.files = record_.files;
    record.fingerprints = record_.fingerprints;
  }
  for (const auto& [file, fingerprint] : frame.fingerprints()) {
    record.files.insert(file);
    record.fingerprints[file] = fingerprint;
  }
  io::OutputSet& files = *frame.files();
  std::vector<std::string> ours;
  std::vector<std::string> others;
  std::ranges::partition_copy(outputs(record.files), std::back_inserter(ours),
                              std::back_inserter(others),
                              [&](const std::string& file) { return is_recorded(file); });
  if (const fs::path aside = jobs::set_aside(path_, others, path_ / "replaced", files);
      !aside.empty()) {
    add_notes(record.summary, "warnings",
              {make_note("set_aside", {{"folder", aside.filename().string()}})});
  }
  if (const auto older = older_method()) {
    jobs::set_aside(path_, ours, path_ / *older, files);
  } else if (!stay) {
    std::ranges::for_each(ours, [&](const std::string& file) { files.remove(path_ / file); });
  }
  forget(files);
  io::write_file(kept(".json"), record_text(record), &files);
  frame.commit();
  jobs::sweep(path_, ".ninefold-");
  return record.summary;
}

void RowFolder::retire() const {
  if (!record_.request.empty()) {
    const jobs::LockedFolder locked(path_);
    io::OutputSet files;
    jobs::set_aside(path_, outputs(), path_ / older_method().value_or("earlier"), files);
    forget(files);
    files.commit();
  }
}

}  // namespace ninefold::cohort
