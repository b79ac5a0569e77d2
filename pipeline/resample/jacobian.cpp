#include "pipeline/resample/jacobian.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>

#include "transforms/narrow.h"

namespace ninefold {

Image jacobian_of(const Mapping& moving_from_fixed, const Grid& grid) {
  // Without the matrices that follow it, a result's field is read in place.
  Affine matrices = moving_from_fixed.first();
  for (const Mapping::Step& step : moving_from_fixed.steps()) {
    matrices = step.then * matrices;
  }
  const Warp warp = (matrices.inverse() * moving_from_fixed).warp_on(grid);
  const Float3* vectors = vectors_of(warp).data();
  const Linear3f steps = narrow_linear(grid.world_from_index.linear());
  const auto per_volume = static_cast<float>(std::abs(matrices.linear().determinant()) /
                                             grid.world_from_index.linear().determinant());
  const Int3 size = narrow(grid.size);
  const auto slope = [](const Float3* at, int place, int count, std::int64_t stride) {
    const int before = std::min(place, 1);
    const int after = std::min(count - 1 - place, 1);
    return (before + after == 2 ? 0.5F : 1.0F) * (at[after * stride] - at[-before * stride]);
  };
  const auto volumes = std::make_shared_for_overwrite<float[]>(  // NOLINT(*-c-arrays)
      grid.voxel_count());
  tbb::parallel_for(0, size.z, [&](int z) {
    for (int y = 0; y < size.y; ++y) {
      const std::int64_t row = flat_index({0, y, z}, size);
      for (int x = 0; x < size.x; ++x) {
        const Float3* at = vectors + row + x;
        volumes[row + x] =
            per_volume *
            spanned_volume(steps.x + slope(at, x, size.x, 1),
                           steps.y + slope(at, y, size.y, size.x),
                           steps.z + slope(at, z, size.z, std::int64_t{size.x} * size.y));
      }
    }
  });
  return {grid, std::shared_ptr<const float>(volumes, volumes.get())};
}

}  // namespace ninefold
