#include "pipeline/jobs/job.h"

#include <tbb/task_arena.h>

#include <algorithm>
#include <utility>

#include "ninefold/error.h"
#include "pipeline/io/modules.h"
#include "pipeline/io/transform/transform_file.h"

namespace ninefold::jobs {

namespace fs = std::filesystem;

JobFrame::JobFrame(const JobKind& kind, const Outputs& outputs, Devices& devices, Monitor monitor)
    : kind_(&kind), outputs_(outputs), devices_(&devices), monitor_(std::move(monitor)) {
  if (outputs.folder) {
    folder_.emplace(*outputs.folder);
    for (const std::string& name : outputs.row_files ? *outputs.row_files : own_files()) {
      if (name.ends_with('/')) {
        names_.insert(name);
      } else {
        add(name);
      }
    }
  }
}

std::set<std::string> JobFrame::own_files() {
  std::set<std::string> names = kind_->usual_files();
  names.insert(outputs_.more_files.begin(), outputs_.more_files.end());
  // In a batch's row, a transform in another format would go on showing the batch's answer.
  for (const auto& [name, fingerprint] : listed_by_batch(*kind_, folder_->path())) {
    if (const OutputKind* output = kind_->output_of(name); output && output->kind != "fitness") {
      names.emplace(output->file);
    }
  }
  std::erase_if(outputs_.named, [&](const auto& named) {
    const std::string path = named.second;
    const OutputKind* output = kind_->output_of(named.second.filename().string());
    if (output == nullptr || output->kind != named.first || output->choice == OutputKind::usual) {
      return false;
    }
    const fs::path file = path.substr(path.starts_with(output->prefix) ? output->prefix.size() : 0);
    std::error_code absent;
    const bool lies_there = equivalent(absolute(file).parent_path(), folder_->path(), absent);
    if (lies_there) {
      names.emplace(output->file);
    }
    return lies_there;
  });
  return names;
}

int JobFrame::threads() const {
  return std::min(devices_->threads(), tbb::this_task_arena::max_concurrency());
}

void JobFrame::time(std::string stage) {
  time({{std::move(stage), std::chrono::duration<double>(Clock::now() - lap_).count()}});
}

void JobFrame::time(const std::vector<StageTime>& stages) {
  times_.insert(times_.end(), stages.begin(), stages.end());
  lap_ = Clock::now();
}

std::vector<StageTime> JobFrame::times_and_total() const {
  std::vector<StageTime> all = times_;
  all.push_back({"total", std::chrono::duration<double>(Clock::now() - started_).count()});
  return all;
}

Paths JobFrame::paths(std::string_view kind) const {
  Paths found;
  for (const auto& [own_kind, path] : outputs_.named) {
    if (own_kind == kind) {
      found.push_back(path);
    }
  }
  return found;
}

fs::path JobFrame::add(const std::string& name) {
  const OutputKind& output = *kind_->output_of(name);
  const fs::path path = folder_->path() / name;
  subfolders_.try_emplace(path.parent_path(), path.parent_path());
  names_.insert(name);
  files_.own(path);
  return outputs_.named.emplace_back(output.kind, std::string(output.prefix) + path.string())
      .second;
}

void JobFrame::check(Paths inputs, Paths more) {
  for (const auto& [kind, name] : outputs_.named) {
    const bool may_have_prefix = kind == "transform" || kind.ends_with("warp");
    more.push_back(may_have_prefix ? io::transform_path(name.string()) : name);
  }
  if (inputs == inputs_ && more == checked_) {  // As when a scan proves to be the one file named.
    return;
  }
  io::check_outputs(more, inputs);
  std::ranges::for_each(more, io::protect_dicom);
  if (folder_ && !outputs_.row_files && inputs_.empty()) {
    earlier_files(*kind_, folder_->path(), names_);
  }
  inputs_ = std::move(inputs);
  checked_ = std::move(more);
}

void JobFrame::write(std::string_view kind, std::string_view content) {
  for (const fs::path& path : paths(kind)) {
    io::write_file(path, content, &files_);
  }
}

Fingerprints JobFrame::fingerprints() const {
  Fingerprints all;
  for (const std::string& name : names_) {
    all[name] = io::fingerprint_of(files_.held(folder_->path() / name));
  }
  return all;
}

std::string JobFrame::write_json(std::string json) {
  if (folder_ && !outputs_.row_files) {  // Again, since a run may be long.
    earlier_ = earlier_files(*kind_, folder_->path(), names_);
  }
  if (names_.contains(kind_->record())) {
    Fingerprints written = fingerprints();
    written.insert(outputs_.kept.begin(), outputs_.kept.end());
    std::erase_if(written, [](const auto& entry) { return entry.second.empty(); });
    json = with_fingerprints(json, written, kind_->record());
  }
  write("json", json);
  return json;
}

void JobFrame::commit() {
  if (monitor_.stop.stop_requested()) {
    throw Cancelled();
  }
  if (folder_) {
    // An earlier file that this run does not write would pass for its own, and so goes too, unless
    // the run has read it.
    const fs::path& folder = folder_->path();
    auto& [unchanged, unproven] = earlier_;
    const auto is_input = [&](const std::string& name) {
      return !names_.contains(name) && std::ranges::any_of(inputs_, [&](const fs::path& input) {
        std::error_code absent;
        return equivalent(folder / name, input, absent);
      });
    };
    std::erase_if(unchanged, is_input);
    std::erase_if(unproven, is_input);
    for (const std::string& name : unchanged) {
      files_.remove(folder / name);
    }
    set_aside(folder, unproven, folder / "earlier", files_);
  }
  files_.commit();
  for (const auto& entry : subfolders_) {
    sweep(entry.first, ".ninefold-new-");
    sweep(entry.first, ".ninefold-old-");
  }
}

}  // namespace ninefold::jobs
