#pragma once

#include <filesystem>
#include <optional>

#include "pipeline/io/transform/transform_formats.h"
#include "pipeline/resample/mapping.h"

// Displacement fields and B-splines, in ITK's files and in FSL's.
namespace ninefold::io {

/// A field that ITK, ANTs, Slicer or greedy has written as an image, or with `fsl:` one of FSL's.
TransformFile read_field(std::string_view name, const ImagePair& images);

/// Nothing unless the record is a 3-D field or cubic B-spline.
std::optional<Mapping> record_field(const ItkRecord& record, const std::filesystem::path& path);

/// A field of FNIRT or convertwarp, which leads to FSL's millimetres in the moving image. It starts
/// from its own grid, or else from those of the image that `fsl_from_fixed` describes.
TransformFile read_fsl_field(const std::filesystem::path& path,
                             const std::optional<Affine>& fsl_from_fixed,
                             const Affine& fsl_from_moving);

/// Throws InputError unless a field can be written under this name.
void check_field_name(std::string_view name);

/// The mapping as a field on the grid of `nodes`, in ITK's way, or with `fsl:` in FSL's.
void write_field(std::string_view name, Mapping moving_from_fixed, const ImagePair& images,
                 const std::optional<ImageHeader>& nodes, OutputSet* set = nullptr);

/// The grid for a field of a transform that starts with this file, or with its `inverse`. There is
/// none if a matrix acts first, and the file does not describe the image there.
std::optional<Grid> starting_grid(std::string_view name, const TransformFile& file, bool inverse);

}  // namespace ninefold::io
