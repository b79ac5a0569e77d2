#pragma once

#include "pipeline/io/image/image_file.h"
#include "pipeline/resample/mapping.h"

// What the header of a resampled image may say.
namespace ninefold {

/// Whether the file leaves left and right open.
bool is_orientation_guessed(const io::ImageHeader& header);

/// With a grid that covers its own and has no shear, and with both forms, so that all tools agree.
io::ImageHeader as_all_tools_place(io::ImageHeader header);

/// Those of the image's annotations that stay true on the reference's grid. `copies` says that no
/// values are blended.
io::Annotations lasting_annotations(const io::ImageHeader& image, const io::ImageHeader& reference,
                                    const Mapping& moving_from_fixed, bool copies);

}  // namespace ninefold
