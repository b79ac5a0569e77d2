#pragma once

#include "pipeline/io/image/image_file.h"

namespace ninefold::io {

/// `frames`, each of which is read only once, in order, and then kept in a temporary file that has
/// no name. A series that is large beside the free space or the memory is not kept, since that
/// folder may lie in memory. What was not kept is read again.
FrameSource kept_frames(FrameSource frames, const ImageHeader& header);

}  // namespace ninefold::io
