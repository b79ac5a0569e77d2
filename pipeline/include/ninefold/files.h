#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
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

/// What a file leaves open.
struct Reading {
  /// Of a 4-D file, counted from 0. By default the first, or if that is faint the mean.
  std::optional<std::int64_t> frame = {};
  bool mean_frame = false;                 ///< The mean of all frames instead.
  std::optional<std::string> series = {};  ///< A number or a UID, if a DICOM folder holds several.
  std::optional<Vector3> spacing_mm = {};  ///< Replaces the file's voxel size.
};

/// An image file or a DICOM folder.
[[nodiscard]] LoadedFile read_image(const std::filesystem::path& path, const Reading& reading = {});
/// As float32.
void write_image(const std::filesystem::path& path, const Image& image);

/// Moving from fixed, in LPS mm. `name` may start with a format's prefix, such as "fsl:". The grids
/// are those of the images that were registered, on which the FSL, AFNI and FreeSurfer formats
/// depend.
[[nodiscard]] Affine read_transform(const std::string& name, const std::optional<Grid>& fixed = {},
                                    const std::optional<Grid>& moving = {});
void write_transform(const std::string& name, const Affine& moving_from_fixed,
                     const std::optional<Grid>& fixed = {}, const std::optional<Grid>& moving = {});

/// Any transform that `ninefold apply` takes, as one field on `fixed`, or else on its own grid. A
/// result's folder gives both of its parts. FSL's fields need `moving`.
[[nodiscard]] Warp read_warp(const std::string& name, const std::optional<Grid>& fixed = {},
                             const std::optional<Grid>& moving = {});
/// As one field on `fixed`, or else on the grid of the chain's first warp. It is ITK's, or with
/// "fsl:" and `moving` it is FSL's.
void write_warp(const std::string& name, const TransformChain& moving_from_fixed,
                const std::optional<Grid>& fixed = {}, const std::optional<Grid>& moving = {});

}  // namespace ninefold
