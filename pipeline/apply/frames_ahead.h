#pragma once

#include "pipeline/io/image/image_file.h"

namespace ninefold {

/// How many frames of this size to have in hand on the caller's threads. Their memory is bounded,
/// so it is 1 for large ones.
std::int64_t frames_at_once(std::int64_t voxel_count);

/// What becomes of a frame. Several threads call it at once.
using FrameMaker = std::function<io::Voxels(std::int64_t index, const io::Voxels& stored)>;

/// Each of the `count` frames of `stored`, after `make`. While the caller works on one, its other
/// threads make the next, up to `at_once` in all. Only the caller's thread reads `stored`.
io::FrameSource frames_ahead(io::FrameSource stored, FrameMaker make, std::int64_t count,
                             std::int64_t at_once);

}  // namespace ninefold
