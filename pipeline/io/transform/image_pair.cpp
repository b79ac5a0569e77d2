#include "pipeline/io/transform/image_pair.h"

#include "pipeline/io/base/refuse.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;
using enum TransformFormat;

/// AFNI turns an oblique grid about its first voxel until it is square to the world's axes.
Affine afni_from_world(const Grid& grid) {
  Affine afni_from_index = grid.world_from_index;
  afni_from_index.linear() = nearest_world_axes(grid) * grid.spacing_mm().asDiagonal();
  return afni_from_index * grid.world_from_index.inverse();
}

}  // namespace

void ImagePair::set_fixed(const ImageHeader& header, const fs::path& path) {
  fixed = header.grid;
  fixed_path = path;
  fixed_fsl = header.fsl;
  fixed_dicom = header.dicom;
}

void ImagePair::set_moving(const ImageHeader& header, const fs::path& path) {
  moving = header.grid;
  moving_path = path;
  moving_fsl = header.fsl;
  moving_dicom = header.dicom;
}

ImagePair ImagePair::swapped() const {
  return {moving,    fixed,        moving_path, fixed_path, moving_fsl,
          fixed_fsl, moving_dicom, fixed_dicom, standing};
}

ImagePair ImagePair::or_else(const ImagePair& other) const {
  const ImagePair& one = fixed ? *this : other;
  const ImagePair& two = moving ? *this : other;
  return {one.fixed,      two.moving,      one.fixed_path,   two.moving_path, one.fixed_fsl,
          two.moving_fsl, one.fixed_dicom, two.moving_dicom, standing};
}

Affine fsl_from_world(const Grid& grid, const FslView& view, std::string_view role,
                      const fs::path& path) {
  if (!view.known) {
    refuse(path,
           "FSL reads no DICOM, and its matrices depend on the order of the voxels, which each "
           "converter chooses. Give the NIfTI copy that FSL uses as the {0} image. A .tfm fits "
           "both, and `ninefold convert` with that copy as --{0} makes the matrix from it",
           role);
  }
  const Affine of_grid =
      fsl_frame(grid.spacing_mm(), grid.size[0], handedness_of(grid.world_from_index));
  return view.fsl_from_index.value_or(of_grid) * grid.world_from_index.inverse();
}

Affine fsl_from_moving(const ImagePair& images, const fs::path& path) {
  if (!images.moving) {
    refuse(path, "FSL's fields depend on the image that was registered. Name it with --moving");
  }
  return fsl_from_world(*images.moving, images.moving_fsl, "moving", path);
}

std::pair<Grid, Grid> both_grids(const ImagePair& images, TransformFormat format,
                                 const fs::path& path) {
  if (!images.fixed || !images.moving) {
    refuse(path,
           "{} files depend on the two images that were registered. Name them with --fixed "
           "and --moving",
           format_name(format));
  }
  return {*images.fixed, *images.moving};
}

Coordinates coordinates_of(TransformFormat format, const ImagePair& images, const fs::path& path) {
  if (format == niftyreg) {
    return {};
  }
  const auto [fixed, moving] = both_grids(images, format, path);
  if (format == afni) {
    return {afni_from_world(fixed), afni_from_world(moving)};
  }
  return {fsl_from_world(fixed, images.fixed_fsl, "fixed", path),
          fsl_from_world(moving, images.moving_fsl, "moving", path)};
}

}  // namespace ninefold::io
