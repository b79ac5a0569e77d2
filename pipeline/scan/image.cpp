#include "ninefold/image.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ninefold/error.h"
#include "ninefold/warp.h"
#include "pipeline/scan/valid_grid.h"
#include "transforms/formatted.h"

namespace ninefold {
namespace {

void check_count(const Grid& grid, std::size_t count) {
  if (std::cmp_not_equal(count, grid.voxel_count())) {
    throw InputError(formatted("{} voxels do not fill a grid of {} x {} x {}", count, grid.size[0],
                               grid.size[1], grid.size[2]));
  }
}

}  // namespace

Grid checked(const Grid& grid) {
  if (std::ranges::min(grid.size) < 1) {
    throw InputError("an image needs at least one voxel along each axis");
  }
  if (Eigen::Vector3<std::int64_t>(grid.size.data()).cast<double>().prod() > kMaxVoxels) {
    throw InputError(formatted("an image may have at most {:.0e} voxels", kMaxVoxels));
  }
  const double volume = grid.world_from_index.linear().determinant() / grid.spacing_mm().prod();
  if (!grid.world_from_index.matrix().allFinite() || !(std::abs(volume) > 1e-6)) {
    throw InputError("an image's index-to-world matrix must be finite and invertible");
  }
  return grid;
}

Image::Image(const Grid& grid, std::vector<float> voxels) : grid_(checked(grid)) {
  check_count(grid, voxels.size());
  const auto owner = std::make_shared<const std::vector<float>>(std::move(voxels));
  voxels_ = {owner, owner->data()};
}

Image::Image(const Grid& grid, std::shared_ptr<const float> voxels)
    : grid_(checked(grid)), voxels_(std::move(voxels)) {
  if (voxels_.get() == nullptr) {
    throw InputError("an image needs voxels, but the pointer is null");
  }
}

Image Image::borrow(const Grid& grid, std::span<const float> voxels) {
  check_count(checked(grid), voxels.size());
  return {grid, std::shared_ptr<const float>(std::shared_ptr<void>(), voxels.data())};
}

Warp::Warp(const Grid& grid, std::vector<float> vectors_mm) : grid_(checked(grid)) {
  if (std::cmp_not_equal(vectors_mm.size(), 3 * grid.voxel_count())) {
    throw InputError(formatted("a warp on {} voxels needs three numbers for each, not {} in all",
                               grid.voxel_count(), vectors_mm.size()));
  }
  const auto owner = std::make_shared<const std::vector<float>>(std::move(vectors_mm));
  vectors_mm_ = {owner, owner->data()};
}

Warp::Warp(const Grid& grid, std::shared_ptr<const float> vectors_mm)
    : grid_(checked(grid)), vectors_mm_(std::move(vectors_mm)) {
  if (vectors_mm_.get() == nullptr) {
    throw InputError("a warp needs vectors, but the pointer is null");
  }
}

}  // namespace ninefold
