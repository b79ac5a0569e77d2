#pragma once

#include <optional>

#include "pipeline/io/image/image_file.h"
#include "pipeline/resample/mapping.h"

namespace ninefold::therapy {

/// Where a moved dose is written: along the reference's slices, with the dose's own voxel sizes,
/// and over all of the dose. If the reference is a dose too, its own grid, so that the two can be
/// added.
Grid dose_grid(const Grid& dose, const io::ImageHeader& reference, const Mapping& moving_from_fixed,
               const std::optional<Vector3>& voxel_size_mm);

}  // namespace ninefold::therapy
