#pragma once

#include <span>
#include <vector>

#include "pipeline/io/gdcm/dicom.h"
#include "pipeline/io/gdcm/dicom_tags.h"

// Which volume each slice belongs to, where a series returns to the same positions.
namespace ninefold::io::gdcm_side {

/// `frame` counts within its file.
FrameKey frame_key(const FrameTags& tags, std::size_t frame);

/// Sorts the slices at each position, of which there are equally many, so that the nth of each form
/// the nth volume. Throws InputError if the headers leave that open.
void order_frames(const std::vector<std::span<StackedSlice>>& places, const fs::path& path);

}  // namespace ninefold::io::gdcm_side
