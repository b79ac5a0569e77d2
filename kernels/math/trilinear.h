#pragma once

#include "kernels/math/volume.h"

namespace ninefold {

/// The eight voxels around a point: the first one's flat index, the steps to its neighbours, and
/// the point's place between them.
struct Cell {
  std::int64_t first = 0;
  std::int64_t step_x = 0;
  std::int64_t step_y = 0;
  std::int64_t step_z = 0;
  Float3 fraction;
};

/// How far a point lies inside the outermost voxels' centres. It is negative beyond them.
NINEFOLD_SHARED float depth_within(Int3 size, Float3 at) {
  const Float3 last = to_float(size - Int3{1, 1, 1});
  const auto least = [](float a, float b) { return a < b ? a : b; };  // Without a branch.
  return least(least(least(at.x, last.x - at.x), least(at.y, last.y - at.y)),
               least(at.z, last.z - at.z));
}

/// A point beyond the border moves onto it.
NINEFOLD_SHARED Cell cell_around(Int3 size, Float3 at) {
  const Float3 last = to_float(size - Int3{1, 1, 1});
  const Float3 inside{clamp_to(at.x, 0.F, last.x), clamp_to(at.y, 0.F, last.y),
                      clamp_to(at.z, 0.F, last.z)};
  const Int3 corner{static_cast<int>(inside.x), static_cast<int>(inside.y),
                    static_cast<int>(inside.z)};
  return {.first = flat_index(corner, size),
          .step_x = at.x >= 0 && at.x < last.x ? 1 : 0,
          .step_y = at.y >= 0 && at.y < last.y ? size.x : 0,
          .step_z = at.z >= 0 && at.z < last.z ? std::int64_t{size.x} * size.y : 0,
          .fraction = inside - to_float(corner)};
}

/// An interpolated value with its derivatives along the index axes.
template <class Value>
struct Sloped {
  Value value;
  Value dx;
  Value dy;
  Value dz;
};

/// `voxels[i]` gives a float or a feature. Derivatives that go unused are compiled away.
template <class Voxels>
NINEFOLD_SHARED auto blend(const Voxels& voxels, const Cell& cell) {
  const Float3 f = cell.fraction;
  const std::int64_t front = cell.first;
  const std::int64_t back = front + cell.step_z;
  const auto v00 = voxels[front];
  const auto v10 = voxels[front + cell.step_y];
  const auto v01 = voxels[back];
  const auto v11 = voxels[back + cell.step_y];
  const auto dx00 = voxels[front + cell.step_x] - v00;
  const auto dx10 = voxels[front + cell.step_y + cell.step_x] - v10;
  const auto dx01 = voxels[back + cell.step_x] - v01;
  const auto dx11 = voxels[back + cell.step_y + cell.step_x] - v11;
  const auto x00 = v00 + f.x * dx00;
  const auto x01 = v01 + f.x * dx01;
  const auto dy0 = v10 + f.x * dx10 - x00;
  const auto dy1 = v11 + f.x * dx11 - x01;
  const auto y0 = x00 + f.y * dy0;
  const auto dz = x01 + f.y * dy1 - y0;
  const auto dx0 = dx00 + f.y * (dx10 - dx00);
  const auto dx1 = dx01 + f.y * (dx11 - dx01);
  return Sloped<decltype(y0 + dz)>{y0 + f.z * dz, dx0 + f.z * (dx1 - dx0), dy0 + f.z * (dy1 - dy0),
                                   dz};
}

NINEFOLD_SHARED float trilinear(const VolumeView& volume, Float3 at) {
  return blend(volume.data, cell_around(volume.size, at)).value;
}

/// out[i] = the volume at points[i].
struct SampleJob {
  VolumeView volume;
  Affine3f index_from_point;
  const Float3* points = nullptr;
  std::int64_t count = 0;
  float* out = nullptr;

  NINEFOLD_SHARED void operator()(std::int64_t i) const {
    out[i] = trilinear(volume, index_from_point * points[i]);
  }
};

}  // namespace ninefold
