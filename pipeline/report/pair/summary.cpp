#include "pipeline/report/pair/pair.h"

#include <algorithm>
#include <cmath>

#include "pipeline/report/lines.h"
#include "transforms/formatted.h"

namespace ninefold::report {
namespace {

std::array<std::string, 3> rounded(const Vector3& values, int decimals) {
  const double unit = std::pow(10.0, decimals);
  std::array<std::string, 3> text;
  for (int axis = 0; axis < 3; ++axis) {
    // Adding zero turns a negative zero into a plain one.
    text[axis] = formatted("{:.{}f}", std::round(values[axis] * unit) / unit + 0.0, decimals);
  }
  return text;
}

/// Enough for about a hundredth of a voxel.
int length_decimals(const Record& record) {
  const double voxel_mm = record.fixed.image.grid().spacing_mm().minCoeff();
  return std::clamp(2 - static_cast<int>(std::lround(std::log10(voxel_mm))), 2, 9);
}

std::string rival_line(const Record& record) {
  const Result& result = record.result;
  if (result.rivals.empty() || result.score <= 0) {
    return "none";
  }
  const Rival& rival = result.rivals.front();
  const double margin = 100 * (1 - rival.score / result.score);
  return formatted("scores {:.0f} % {}, {:.{}f} mm away", std::abs(margin),
                   margin < 0 ? "higher" : "lower", rival.distance_mm, length_decimals(record) - 1);
}

}  // namespace

std::vector<ParameterRow> parameter_rows(const Record& record) {
  const Parameters& parameters = record.result.parameters;
  std::vector<ParameterRow> rows = {
      {"rotation", rounded(parameters.rotation_deg, 2), "deg"},
      {"translation", rounded(parameters.translation_mm, length_decimals(record)), "mm"},
      {"scale", rounded(parameters.scale, 4), ""}};
  if (record.options.dof() == 12) {
    rows.push_back({"shear", rounded(parameters.shear, 4), ""});
  }
  return rows;
}

std::string warp_text(const Record& record) {
  const WarpFit& warp = record.result.warp.value();
  return formatted("{1:.{0}f} mm RMS, at most {2:.{0}f} mm, least Jacobian {3:.2f}",
                   length_decimals(record), warp.rms_mm, warp.max_mm, warp.min_jacobian);
}

std::string summary_text(const Record& record) {
  const Result& result = record.result;
  std::string text;
  for (const auto& [name, values, unit] : parameter_rows(record)) {
    text += line(name, formatted("{:>8} {:>9} {:>9}  {}", values[0], values[1], values[2], unit));
  }
  for (const auto& [label, length] :
       {std::pair{"uncertainty", result.uncertainty_mm}, std::pair{"misfit", result.misfit_mm},
        std::pair{"region moved", result.region_moved_mm}}) {
    if (length) {
      text += line(label, formatted("{:.{}f} mm", *length, length_decimals(record)));
    }
  }
  if (result.warp) {
    text += line("warp", warp_text(record));
  }
  if (result.warp && result.warp->misfit_mm) {
    text += line("misfit left",
                 formatted("{:.{}f} mm", *result.warp->misfit_mm, length_decimals(record)));
  }
  return summary_around(result, text + line("best rival", rival_line(record)));
}

}  // namespace ninefold::report
