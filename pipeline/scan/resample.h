#pragma once

#include <span>

#include "ninefold/image.h"

namespace ninefold {

class Backend;

/// Fills `out`, one value for each voxel of `reference`, with `image` at `moving_from_fixed` of
/// that voxel. As in ITK, a point counts as inside for -0.5 <= index < size - 0.5, and takes `fill`
/// outside. `nearest` and `label` only copy values.
void resample(Backend& backend, const Image& image, const Grid& reference,
              const Affine& moving_from_fixed, Interpolation interpolation, float fill,
              std::span<float> out);

}  // namespace ninefold
