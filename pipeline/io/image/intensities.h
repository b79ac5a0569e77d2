#pragma once

#include <optional>
#include <span>

#include "ninefold/geometry.h"
#include "pipeline/io/base/voxels.h"
#include "pipeline/io/image/annotations.h"
#include "pipeline/io/image/strided_array.h"

// What a frame's values say about it, judged from a fixed sample. Values that are not finite do
// not count.
namespace ninefold::io {

struct Background {
  float value = 0;
  bool is_air = false;  ///< The values are Hounsfield units.
};
Background find_background(std::span<const float> voxels, const Size3& size);
Background find_background(const Voxels& frame, const Rescale& rescale, const Size3& size);

/// What a resampled image holds outside this one: NaN if this marks missing data so, air if it is a
/// CT or its rim is clearly air, and otherwise 0.
float outside_value(const Voxels& frame, const Rescale& rescale, const Size3& size, Order order,
                    Quantity quantity);

/// Nothing real is this far below air; scanners pad outside their field with such values.
inline constexpr float kPaddingBelowHu = -1100;

/// Whole numbers in flat patches, as in a mask or an atlas. A voxel's neighbour along a row lies
/// `step` further on.
bool looks_like_labels(const Voxels& voxels, const Rescale& rescale, std::int64_t step = 1);
/// The first finite value that `type` would change. Floats may round what is no whole number.
std::optional<long double> value_lost_in(VoxelType type, const Voxels& voxels,
                                         const Rescale& rescale);

}  // namespace ninefold::io
