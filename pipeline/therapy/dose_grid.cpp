#include "pipeline/therapy/dose_grid.h"

#include <algorithm>
#include <cmath>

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

DoseFrames frames_of_dose(const io::ImageHeader& dose) {
  constexpr double kSameStepMm = 0.011;  // Offsets are decimal text, often with two places.
  std::vector<io::DicomPlane> planes = dose.dicom->volumes.front();
  if (dose.dicom->instances.size() == 1) {
    std::ranges::sort(planes, {}, &io::DicomPlane::frame);
  }
  const Vector3& normal = dose.dicom->normal;
  const auto span = [&](std::int64_t first, std::int64_t last) {
    Grid grid = dose.grid;
    Affine& place = grid.world_from_index;
    grid.size[2] = last - first + 1;
    place.pretranslate((planes[first].depth_mm - normal.dot(place.translation())) * normal);
    place.linear().col(2) =
        normal * (planes[last].depth_mm - planes[first].depth_mm) / double(last - first);
    return grid;
  };
  const auto step = [&](std::int64_t k) { return planes[k + 1].depth_mm - planes[k].depth_mm; };
  const std::int64_t end = std::ssize(planes) - 1;
  DoseFrames frames{span(0, end), {}};
  for (std::int64_t first = 0, last = 1; last <= end; ++last) {
    if (last == end || std::abs(step(last) - step(first)) > kSameStepMm) {
      frames.runs.push_back({first, span(first, last)});
      first = last;
    }
  }
  for (const io::DicomPlane& plane : planes) {
    frames.offsets_mm.push_back(plane.depth_mm - planes.front().depth_mm);
  }
  return frames;
}

}  // namespace ninefold::therapy
