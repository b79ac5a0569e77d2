#pragma once

#include <cstdint>

#include "pipeline/io/gdcm/dicom.h"
#include "pipeline/io/gdcm/dicom_tags.h"

namespace ninefold::io::gdcm_side {

/// Gives `file` a slice for each of its `count` frames, or for each tile of a mosaic. If one has no
/// place, it gets a problem instead.
void place_frames(const Tags& top, std::int64_t count, DicomFile& file);

/// Nothing unless the frame has a `position` and an orientation.
std::optional<DicomSlice> read_frame(const FrameTags& tags, const std::vector<double>& position);

}  // namespace ninefold::io::gdcm_side
