#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pipeline/io/image/image_file.h"
#include "pipeline/resample/mapping.h"

namespace ninefold::therapy {

/// Where a moved dose is written: along the reference's slices, with the dose's own voxel sizes,
/// and over all of the dose. If the reference is a dose too, over all of that.
Grid dose_grid(const Grid& dose, const io::ImageHeader& reference, const Mapping& moving_from_fixed,
               const std::optional<Vector3>& voxel_size_mm);

/// The frames of a dose, which may fall and be uneven.
struct DoseFrames {
  /// Frames that are evenly spaced, from the `first` on.
  struct Run {
    std::int64_t first = 0;
    Grid grid;
  };
  Grid grid;  ///< It counts the frames, and places the first.
  std::vector<Run> runs;
  std::vector<double> offsets_mm = {};  ///< Empty if `grid` places them all.
};

inline DoseFrames even_frames(const Grid& grid) { return {grid, {{0, grid}}}; }
/// In the order in which they are stored, so that another dose on them can be added to this one.
DoseFrames frames_of_dose(const io::ImageHeader& dose);

}  // namespace ninefold::therapy
