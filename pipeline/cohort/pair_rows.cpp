// The rows of a table of pairs.

#include <algorithm>

#include "pipeline/cohort/row_folder.h"
#include "pipeline/cohort/stamps.h"
#include "pipeline/report/cohort/mean_image.h"
#include "pipeline/report/json.h"
#include "pipeline/report/names.h"
#include "transforms/formatted.h"
#include "transforms/rotation.h"

namespace ninefold::cohort {
namespace {

constexpr int kThumbnailPixels = 160;

Cells result_cells(const report::Record& record) {
  const Result& result = record.result;
  Cells cells{{"verdict", std::string(report::name_of(result.verdict))},
              {"score", number_cell(result.score)},
              {"overlap", number_cell(result.overlap)},
              {"device", result.device},
              {"seconds", formatted("{:.3f}", result.seconds.back().seconds)}};
  if (!result.rivals.empty() && result.score > 0) {
    cells["margin"] = number_cell(1 - result.rivals.front().score / result.score);
  }
  const Parameters& nine = result.parameters;
  const Eigen::AngleAxisd turn(rotation_from_euler(nine.rotation_deg));
  cells["turn_deg"] = number_cell(std::max(turn.angle() / kRadiansPerDegree, 1.0));
  cells["voxel_mm"] = number_cell(std::cbrt(record.fixed.image.grid().spacing_mm().prod()));
  cells["volume_ratio"] = number_cell(result.moving_from_fixed.linear().determinant());
  for (const auto& [column, value] :
       {std::pair("misfit_mm", result.misfit_mm), std::pair("mirror_score", result.mirror_score),
        std::pair("uncertainty_mm", result.uncertainty_mm)}) {
    cells[column] = value ? number_cell(*value) : "";
  }
  if (const auto& warp = result.warp) {
    cells["warp_rms_mm"] = number_cell(warp->rms_mm);
    cells["min_jacobian"] = number_cell(warp->min_jacobian);
    cells["warp_misfit_mm"] = warp->misfit_mm ? number_cell(*warp->misfit_mm) : "";
  }
  for (int axis = 0; axis < 3; ++axis) {
    cells["held"].append(result.scale_held.at(axis) ? 1 : 0, static_cast<char>('x' + axis));
  }
  auto name = report::kParameterNames.begin();
  for (const Vector3& three : {nine.rotation_deg, nine.translation_mm, nine.scale}) {
    for (const double value : three) {
      cells[std::string(*name++)] = number_cell(value);
    }
  }
  add_notes(cells, "reasons", result.reasons);
  add_notes(cells, "warnings", result.warnings);
  return cells;
}

RowRecord record_for(const jobs::RegisterJob& job) {
  RowRecord record{.method = current_method(), .settings = job.settings};
  record.group = source_key({ImageFile(job.fixed), {}, {}, {}});
  record.inputs = {{"fixed", stamp_of(job.fixed)}, {"moving", stamp_of(job.moving)}};
  report::Json options = report::options_of(job.settings);
  if (job.init) {
    const std::filesystem::path file = io::transform_path(*job.init);
    options["init"] = job.init->substr(0, job.init->size() - file.string().size()) + file_key(file);
    record.inputs["init"] = file_stamp(file);
  }
  record.request = report::to_text({source_key(job.fixed), source_key(job.moving), options}, -1);
  return record;
}

RowRun written(jobs::JobFrame& frame, FinishedJob finished, const RowFolder& row) {
  report::Record& record = finished.computed.record;
  record = report::renamed(record, row.as_typed());
  jobs::write_job(finished.computed, frame);
  const report::SliceCutter cutter(record.fixed.image, record.moving.image);
  const Mapping pose = mapping_of(record.result);
  io::write_file(row.kept(".jpg"), report::to_jpeg(cutter.strip(pose, kThumbnailPixels)),
                 frame.files());
  io::write_file(row.kept(".png"), report::middle_slices_png(cutter, pose), frame.files());
  return {result_cells(record), finished};
}

}  // namespace

const RowKind kPairRows{
    .job = &jobs::kRegister,
    .scans = "fixed moving",
    .pictures = ".jpg .png",
    .summary =
        "id verdict margin score overlap rx ry rz tx ty tz sx sy sz reasons warnings error fixed "
        "moving device seconds outlier misfit_mm uncertainty_mm volume_ratio mirror_score",
    .if_filled = "warp_rms_mm min_jacobian warp_misfit_mm"};

Request request_of(const jobs::RegisterJob& job) {
  return {.inputs =
              files_named({job.fixed.path, job.moving.path, job.fixed.mask.value_or(""),
                           job.moving.mask.value_or(""), io::transform_path(job.init.value_or("")),
                           job.fixed.region ? job.fixed.region->path : ""}),
          .record = [job] { return record_for(job); },
          .run =
              [job](jobs::JobFrame& frame, Runner& runner, const RowFolder* row) {
                const FinishedJob finished = runner.run(job, frame);
                return row != nullptr ? written(frame, finished, *row) : RowRun{{}, finished};
              },
          .options = job.options};
}

}  // namespace ninefold::cohort
