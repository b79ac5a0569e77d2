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
/// As one field on `fixed`, or else on the grid of a warp that acts first. It is ITK's, or with
/// "fsl:" and `moving` it is FSL's.
void write_warp(const std::string& name, const TransformChain& moving_from_fixed,
                const std::optional<Grid>& fixed = {}, const std::optional<Grid>& moving = {});

/// Writes a structure set, a segmentation or a label image as an RTSTRUCT on a DICOM `series`, or
/// an RTDOSE as one in its frame of reference. `input` may be `FILE#NAME`, and the series is the
/// fixed scan. The object shows a `verdict` that is in doubt. The warnings name each structure that
/// is cut.
std::vector<Note> move_onto_series(const std::filesystem::path& output,
                                   const std::filesystem::path& input,
                                   const std::filesystem::path& series,
                                   const TransformChain& moving_from_fixed,
                                   std::optional<Verdict> verdict = {});

}  // namespace ninefold
