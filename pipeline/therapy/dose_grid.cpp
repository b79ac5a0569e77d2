#include "pipeline/therapy/dose_grid.h"

#include "ninefold/error.h"
#include "pipeline/io/base/grids.h"

namespace ninefold::therapy {

Grid dose_grid(const Grid& dose, const io::ImageHeader& reference, const Mapping& moving_from_fixed,
               const std::optional<Vector3>& voxel_size_mm) {
  constexpr double kMostVoxels = 1e9;  // DICOM counts the pixels' bytes in 32 bits.
  constexpr double kLongestAxis = 32767;
  const bool is_dose = reference.dicom->modality == "RTDOSE";
  const Grid covered =
      is_dose ? reference.grid
              : Grid{dose.size, moving_from_fixed.trend().inverse() * dose.world_from_index};
  const Matrix3 rows = reference.grid.world_from_index.linear().colwise().normalized();
  Affine axes = Affine::Identity();
  axes.linear() << rows.leftCols<2>(), rows.col(0).cross(rows.col(1));
  const Grid seen{covered.size, axes.inverse() * covered.world_from_index};
  const Vector3 spacing_mm = voxel_size_mm.value_or(io::nearest_world_axes(seen).cwiseAbs() *
                                                    (is_dose ? covered : dose).spacing_mm());

  // The first voxel keeps its place, so a mere shift interpolates nothing.
  Grid grid{.world_from_index = axes * Eigen::Scaling(spacing_mm)};
  grid.world_from_index.translation() = covered.world_from_index.translation();
  const Vector3 size = Eigen::Vector3<std::int64_t>(covered.size.data()).cast<double>();
  const Eigen::Array3d margin =
      0.5 + ((is_dose ? 0 : moving_from_fixed.reach()) / dose.spacing_mm().array());
  const auto box =
      Eigen::AlignedBox3d(Vector3(-margin), Vector3(size.array() - 1 + margin))
          .transformed(Eigen::Affine3d(grid.world_from_index.inverse() * covered.world_from_index));
  const Vector3 first = box.min().array().ceil();
  const Vector3 count = (box.max().array().floor() - first.array() + 1).max(2);
  if (!(count.prod() <= kMostVoxels && count.maxCoeff() <= kLongestAxis)) {
    throw InputError(
        "the dose would have more voxels than DICOM holds. Give a larger --voxel-size");
  }
  grid.world_from_index.translate(first);
  Eigen::Map<Eigen::Vector3<std::int64_t>>(grid.size.data()) = count.cast<std::int64_t>();
  return grid;
}

}  // namespace ninefold::therapy
