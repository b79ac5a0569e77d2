#pragma once

#include <optional>
#include <span>

#include "pipeline/io/gdcm/dicom.h"
#include "pipeline/io/gdcm/dicom_tags.h"

namespace ninefold::io::gdcm_side {

SliceTimes slice_times(const FrameTags& tags);

/// From one frame to the next, or nothing unless they are evenly spaced. `frames` are the times of
/// one position's slices, and `stated_s` is the repetition time or the frames' duration.
std::optional<double> frame_step_s(std::span<const SliceTimes> frames, double stated_s);

}  // namespace ninefold::io::gdcm_side
