#pragma once

#include <filesystem>
#include <string_view>
#include <utility>

#include "pipeline/io/base/grids.h"
#include "pipeline/io/transform/transform_file.h"

// How FSL, AFNI and NiftyReg see the images that a transform relates. Each function throws
// InputError, starting with `path`, if it lacks an image that it needs.
namespace ninefold::io {

/// `role` is "fixed" or "moving".
Affine fsl_from_world(const Grid& grid, const FslView& view, std::string_view role,
                      const std::filesystem::path& path);
Affine fsl_from_moving(const ImagePair& images, const std::filesystem::path& path);

std::pair<Grid, Grid> both_grids(const ImagePair& images, TransformFormat format,
                                 const std::filesystem::path& path);

/// The coordinates in which a bare matrix gives points of each image.
struct Coordinates {
  Affine fixed_from_world = flip_xy();
  Affine moving_from_world = flip_xy();
};

Coordinates coordinates_of(TransformFormat format, const ImagePair& images,
                           const std::filesystem::path& path);

}  // namespace ninefold::io
