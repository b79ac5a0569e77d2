#include "pipeline/apply/frame_edges.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "transforms/narrow.h"

namespace ninefold {
namespace {

/// The voxels of a row that fall inside a grid of `size`: the first, and one past the last.
std::pair<std::int64_t, std::int64_t> covered_part(const Vector3& start, const Vector3& step,
                                                   std::int64_t length, const Size3& size) {
  const Vector3 last = start + static_cast<double>(length - 1) * step;
  const Vector3 limit = Eigen::Vector3<std::int64_t>(size.data()).cast<double>().array() - 0.5;
  if (start.cwiseMin(last).minCoeff() > -0.5 && (limit - start.cwiseMax(last)).minCoeff() > 0) {
    return {0, length};
  }
  double first = 0;
  auto end = static_cast<double>(length);
  for (int axis = 0; axis < 3; ++axis) {
    const double enters = (-0.5 - start[axis]) / step[axis];
    const double leaves = (static_cast<double>(size[axis]) - 0.5 - start[axis]) / step[axis];
    first = std::max(first, std::ceil(std::min(enters, leaves)));
    end = std::min(end, std::floor(std::max(enters, leaves)) + 1);
  }
  return first < end ? std::pair(std::llround(first), std::llround(end)) : std::pair(0LL, 0LL);
}

/// Tells whether a voxel of `target`, by its flat index, falls inside `own`.
auto cover_test(const Grid& target, const Grid& own, const Mapping& moving_from_fixed) {
  return
      [map = Mapping(own.world_from_index.inverse()) * moving_from_fixed * target.world_from_index,
       from = narrow(target.size), to = narrow(own.size)](std::int64_t voxel) {
        return covers(to, narrow_point(map(widen(cell_at(voxel, from)))));
      };
}

}  // namespace

Image with_margin(const Image& frame) {
  const auto [nx, ny, nz] = frame.grid().size;
  const Grid grid{{nx + 2, ny + 2, nz + 2},
                  frame.grid().world_from_index * Eigen::Translation3d(-1, -1, -1)};
  std::vector<float> values;
  values.reserve(grid.voxel_count());
  for (std::int64_t z = -1; z <= nz; ++z) {
    for (std::int64_t y = -1; y <= ny; ++y) {
      const std::int64_t number =
          (std::clamp<std::int64_t>(z, 0, nz - 1) * ny) + std::clamp<std::int64_t>(y, 0, ny - 1);
      const std::span<const float> row = frame.voxels().subspan(number * nx, nx);
      values.push_back(row.front());
      values.insert(values.end(), row.begin(), row.end());
      values.push_back(row.back());
    }
  }
  return {grid, std::move(values)};
}

void trim_margin(std::span<float> values, const Grid& target, const Grid& own,
                 const Affine& moving_from_fixed, const Affine& still_from_fixed, float fill) {
  const Affine index_from_world = own.world_from_index.inverse();
  const Affine moved = index_from_world * moving_from_fixed * target.world_from_index;
  const Affine still = index_from_world * still_from_fixed * target.world_from_index;
  const auto [nx, ny, nz] = target.size;
  for (std::int64_t number = 0; number < ny * nz; ++number) {
    const auto [z, y] = std::div(number, ny);
    const auto part = [&](const Affine& map) {
      const Vector3 start = map.translation() + static_cast<double>(y) * map.linear().col(1) +
                            static_cast<double>(z) * map.linear().col(2);
      return covered_part(start, map.linear().col(0), nx, own.size);
    };
    const auto [left, right] = std::minmax({part(moved), part(still)});
    const auto row = values.begin() + (number * nx);
    std::fill(row, row + left.first, fill);
    std::fill(row + left.second, row + std::max(left.second, right.first), fill);
    std::fill(row + std::max(left.second, right.second), row + nx, fill);
  }
}

std::vector<std::uint8_t> covered_voxels(const Grid& target, const Grid& own,
                                         const Mapping& moving_from_fixed) {
  const auto is_covered = cover_test(target, own, moving_from_fixed);
  std::vector<std::uint8_t> covered(target.voxel_count());
  tbb::parallel_for(std::int64_t{0}, target.voxel_count(),
                    [&](std::int64_t voxel) { covered[voxel] = is_covered(voxel) ? 1 : 0; });
  return covered;
}

void trim_margin(std::span<float> values, const Grid& target, const Grid& own,
                 const Mapping& moving_from_fixed, std::span<const std::uint8_t> still,
                 float fill) {
  const auto is_covered = cover_test(target, own, moving_from_fixed);
  for (std::int64_t voxel = 0; float& value : values) {
    const bool is_filled = value == fill || (std::isnan(value) && std::isnan(fill));
    if (still[voxel] == 0 && !is_filled && !is_covered(voxel)) {
      value = fill;
    }
    ++voxel;
  }
}

}  // namespace ninefold
