#include "pipeline/report/pair/pair.h"

#include "pipeline/report/json.h"
#include "pipeline/report/names.h"

namespace ninefold::report {
namespace {

Json rivals(const Record& record) {
  Json json = Json::array();
  int pick = 0;
  for (const Rival& rival : record.result.rivals) {
    pick += pick == record.options.search.pick ? 1 : 0;
    json.push_back({{"pick", pick++},
                    {"score", rival.score},
                    {"distance_mm", rival.distance_mm},
                    {"moving_from_fixed_lps", matrix_rows(rival.moving_from_fixed)}});
  }
  return json;
}

Json local_shifts(const Result& result) {
  Json json = Json::array();
  for (const auto& [centre_mm, shift_mm, weight] : result.local_shifts) {
    json.push_back(
        {{"centre_mm", triple(centre_mm)}, {"shift_mm", triple(shift_mm)}, {"weight", weight}});
  }
  return json;
}

Json grid_summary(const GridSummary& grid) {
  Json axes = Json::array();
  for (const Axis& axis : grid.axes) {
    axes.push_back({{"name", axis.name}, {"count", axis.count}});
    if (!axis.values.empty()) {
      axes.back()["first"] = axis.values.front();
      axes.back()["last"] = axis.values.back();
    }
  }
  return {{"axes", axes}, {"samples", grid.samples}, {"candidates", grid.candidates}};
}

Json warp_figures(const std::optional<WarpFit>& warp) {
  if (!warp) {
    return {};
  }
  return {{"rms_mm", warp->rms_mm},
          {"max_mm", warp->max_mm},
          {"min_jacobian", warp->min_jacobian},
          {"inverse_error_mm", warp->inverse_error_mm},
          {"stiffness", warp->stiffness},
          {"misfit_mm", or_null(warp->misfit_mm)}};
}

Json input(const Input& scan) {
  const Grid& grid = scan.image.grid();
  return {{"path", text_or_null(scan.path)},
          {"format", text_or_null(scan.format)},
          {"modality", text_or_null(scan.modality)},
          {"size", grid.size},
          {"spacing_mm", triple(grid.spacing_mm())},
          {"lps_from_index", matrix_rows(grid.world_from_index)},
          {"fsl_from_index", scan.fsl_from_index ? matrix_rows(*scan.fsl_from_index) : Json()},
          {"mask", text_or_null(scan.mask_path)},
          {"region", text_or_null(scan.region_path)},
          {"frame", text_or_null(scan.frame)},
          {"series", text_or_null(scan.series)}};
}

}  // namespace

Json describe(const Record& record) {
  const Result& result = record.result;
  return {{"format", 1},
          {"version", NINEFOLD_VERSION},
          {"verdict", name_of(result.verdict)},
          {"reasons", notes(result.reasons)},
          {"warnings", notes(result.warnings)},
          {"moving_from_fixed_lps", matrix_rows(result.moving_from_fixed)},
          {"centre_mm", triple(result.frame.centre_mm)},
          {"rotation_deg", triple(result.parameters.rotation_deg)},
          {"translation_mm", triple(result.parameters.translation_mm)},
          {"scale", triple(result.parameters.scale)},
          {"scale_held", result.scale_held},
          {"shear", triple(result.parameters.shear)},
          {"scale_axes", name_of(result.frame.scale_axes)},
          {"score", result.score},
          {"metric", name_of(result.metric)},
          {"overlap", result.overlap},
          {"mirror_score", or_null(result.mirror_score)},
          {"misfit_mm", or_null(result.misfit_mm)},
          {"uncertainty_mm", or_null(result.uncertainty_mm)},
          {"region_moved_mm", or_null(result.region_moved_mm)},
          {"warp", warp_figures(result.warp)},
          {"rivals", rivals(record)},
          {"grid", grid_summary(result.grid)},
          {"device", result.device},
          {"seconds", seconds(result.seconds)},
          {"inputs", {{"fixed", input(record.fixed)}, {"moving", input(record.moving)}}},
          {"options", options_of(record.settings)},
          {"local_shifts", local_shifts(result)}};
}

std::string result_json(const Record& record) { return to_text(describe(record), 2) + '\n'; }

}  // namespace ninefold::report
