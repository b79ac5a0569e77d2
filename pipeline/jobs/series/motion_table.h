#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "pipeline/io/image/image_file.h"
#include "pipeline/report/series/record.h"

// Each frame's motion as six numbers, in the conventions that docs/series.md states.
namespace ninefold::jobs {

/// Of a frame's finite values, each less the lowest, as FSL weighs them.
struct Mass {
  double total = 0;
  Vector3 centre_mm = Vector3::Zero();  ///< In LPS. That of the grid, if the frame is flat.
  double mean = 0;                      ///< Of the values as they are.
};
Mass mass_of(const Image& frame);

/// MCFLIRT's parameters along the axes of `series`, about `centre_mm`.
std::vector<report::MotionRow> motion_rows(const Realignment& result, const io::ImageHeader& series,
                                           const Vector3& centre_mm, double head_radius_mm);

/// Power's, unless the anatomy is far smaller than a child's head.
double head_radius_for(const Realignment& result);

/// Throws InputError for a name that promises matrices.
void check_motion_name(const std::filesystem::path& name);

/// MCFLIRT's table if the name ends in .par, 3dvolreg's for .1D, and otherwise fMRIPrep's, which
/// has commas for .csv.
std::string motion_text(const std::filesystem::path& name, const report::SeriesRecord& record);

}  // namespace ninefold::jobs
