#pragma once

#include "pipeline/io/image/image_file.h"

namespace ninefold::io {

/// `frames`, of which those that follow the last one asked for are read on another thread
/// meanwhile. Nothing else may use `frames` while the result lives.
FrameSource read_ahead(FrameSource frames, const ImageHeader& header);

}  // namespace ninefold::io
