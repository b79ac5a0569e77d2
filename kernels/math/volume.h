#pragma once

#include <cfloat>
#include <cstdint>

#include "transforms/portable.h"

namespace ninefold {

/// Dense float voxels in a back end's memory, x running fastest.
struct VolumeView {
  const float* data = nullptr;
  Int3 size;
};

/// Clamps a value and maps it linearly. The default changes no finite value.
struct Window {
  float low = -FLT_MAX;
  float high = FLT_MAX;
  float origin = 0;
  float gain = 1;

  bool operator==(const Window&) const = default;
};

NINEFOLD_SHARED float windowed(float value, const Window& window) {
  return (clamp_to(value, window.low, window.high) - window.origin) * window.gain;
}

NINEFOLD_SHARED float voxel(const VolumeView& volume, Int3 cell) {
  return volume.data[flat_index(cell, volume.size)];
}

/// Beyond the border, the border's value.
NINEFOLD_SHARED float clamped_voxel(const VolumeView& volume, Int3 cell) {
  return voxel(volume, {clamp_to(cell.x, 0, volume.size.x - 1),  //
                        clamp_to(cell.y, 0, volume.size.y - 1),  //
                        clamp_to(cell.z, 0, volume.size.z - 1)});
}

/// Whether the point lies in some voxel: -0.5 <= index < size - 0.5.
NINEFOLD_SHARED bool covers(Int3 size, Float3 at) {
  const Float3 end = to_float(size);
  return at.x >= -0.5F && at.y >= -0.5F && at.z >= -0.5F && at.x < end.x - 0.5F &&
         at.y < end.y - 0.5F && at.z < end.z - 0.5F;
}

/// For a point that the volume covers.
NINEFOLD_SHARED float nearest(const VolumeView& volume, Float3 at) {
  const Float3 corner = at + Float3{0.5F, 0.5F, 0.5F};
  return clamped_voxel(
      volume, {static_cast<int>(corner.x), static_cast<int>(corner.y), static_cast<int>(corner.z)});
}

/// A mask on a grid of its own. Without voxels it admits every point.
struct MaskView {
  VolumeView volume;
  Affine3f mask_from_index;
};

NINEFOLD_SHARED bool admits(const MaskView& mask, Float3 index) {
  if (mask.volume.data == nullptr) {
    return true;
  }
  const Float3 at = mask.mask_from_index * index;
  return covers(mask.volume.size, at) && nearest(mask.volume, at) > 0;
}

}  // namespace ninefold
