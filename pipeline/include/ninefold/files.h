#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ninefold/error.h"
#include "ninefold/image.h"
#include "ninefold/result.h"

// The files that the command line reads and writes. The name picks the format, bad input throws
// InputError, and a file appears whole or not at all.
namespace ninefold {

struct LoadedFile {
  Image image;
  std::vector<Note> warnings;
};

/// An image file or a DICOM folder. Of a 4-D file it reads the first frame, with a warning.
[[nodiscard]] LoadedFile read_image(const std::filesystem::path& path);
/// As float32.
void write_image(const std::filesystem::path& path, const Image& image);

/// Moving from fixed, in LPS mm. `name` may start with a format's prefix, such as "fsl:". The grids
/// are those of the images that were registered, on which some formats depend.
[[nodiscard]] Affine read_transform(const std::string& name, const Grid& fixed, const Grid& moving);
void write_transform(const std::string& name, const Affine& moving_from_fixed, const Grid& fixed,
                     const Grid& moving);

}  // namespace ninefold
