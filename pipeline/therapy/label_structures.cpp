#include "pipeline/therapy/label_structures.h"

#include <tbb/parallel_for.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/dicom/segments.h"
#include "pipeline/io/image/labels.h"

namespace ninefold::therapy {
namespace {

/// Each hue lies the golden angle past the last, so that neighbours differ.
io::Colour colour_of(double label) {
  const double hue = std::fmod(2.2918 * (label - 1), 6);
  const auto channel = [&](double own) {
    return std::round(255 * std::clamp(2 - std::abs(std::remainder(hue - own, 6)), 0.0, 1.0));
  };
  return {channel(0), channel(2), channel(4)};
}

/// The axes along a slice, and then the one across it.
std::array<int, 3> slice_axes(const Grid& grid, const Vector3& normal) {
  const Eigen::Array3d facing = (grid.axes().transpose() * normal).cwiseAbs();
  int across = 0;
  (grid.spacing_mm().array() * (2 + facing)).maxCoeff(&across);
  return {across == 0 ? 1 : 0, across == 2 ? 1 : 2, across};
}

}  // namespace

io::ChosenStructures label_structures(const io::StoredImage& labels, const Vector3& normal,
                                      const std::filesystem::path& name) {
  const std::set<double> values = io::labels_in(labels, name);
  const Grid& grid = labels.header.grid;
  if (*values.begin() < 0 || *values.rbegin() > std::numeric_limits<std::int32_t>::max()) {
    io::refuse(name, "it holds {:.0f}, and a structure's number lies between 1 and 2147483647",
               *values.begin() < 0 ? *values.begin() : *values.rbegin());
  }
  const auto [along, down, across] = slice_axes(grid, normal);
  const Size3 strides = {1, grid.size[0], grid.size[0] * grid.size[1]};
  std::vector<std::map<std::int32_t, std::vector<io::Outline>>> outlines(grid.size[across]);
  tbb::parallel_for(std::int64_t{0}, grid.size[across], [&](std::int64_t k) {
    const io::Voxels stored(labels.voxels.type(), grid.size[along] * grid.size[down]);
    io::visit_type(stored.type(), [&]<typename T>(T) {
      T* pixel = stored.as<T>().data();
      for (std::int64_t j = 0; j < grid.size[down]; ++j) {
        const T* row = &labels.voxels.as<T>()[(k * strides[across]) + (j * strides[down])];
        for (std::int64_t i = 0; i < grid.size[along]; ++i) {
          *pixel++ = row[i * strides[along]];
        }
      }
    });
    const io::Voxels pixels(io::VoxelType::int32, stored.count());
    io::convert(stored, labels.header.rescale, pixels);
    outlines[k] = io::label_outlines(pixels.as<std::int32_t>(), static_cast<int>(grid.size[along]));
  });

  Affine world_from_slice = grid.world_from_index;
  world_from_slice.linear() =
      grid.world_from_index.linear()(Eigen::placeholders::all, std::array{along, down, across});
  const Matrix3 steps = world_from_slice.linear();
  const double step_mm = std::abs(steps.determinant()) / steps.col(0).cross(steps.col(1)).norm();
  io::ChosenStructures made{{}, {}, std::vector<std::size_t>(values.size())};
  std::iota(made.chosen.begin(), made.chosen.end(), 0);
  for (const double value : values) {
    const auto label = static_cast<std::int32_t>(value);
    io::Structure structure{.number = std::to_string(label),
                            .name = formatted("Label {}", label),
                            .frame_uid = "",
                            .plane_step_mm = step_mm,
                            .colour = colour_of(value)};
    for (std::int64_t k = 0; k < grid.size[across]; ++k) {
      if (const auto drawn = outlines[k].find(label); drawn != outlines[k].end()) {
        io::add_outlines(drawn->second, world_from_slice * Eigen::Translation3d(0, 0, double(k)),
                         {}, structure);
      }
    }
    made.set.structures.push_back(std::move(structure));
  }
  return made;
}

}  // namespace ninefold::therapy
