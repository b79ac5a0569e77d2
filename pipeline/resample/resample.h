#pragma once

#include <functional>
#include <span>

#include "ninefold/image.h"
#include "pipeline/resample/mapping.h"

namespace ninefold {

class Backend;

/// Fills `out`, one value for each voxel of `reference`, with `image` at `moving_from_fixed` of
/// that voxel. As in ITK, a point counts as inside for -0.5 <= index < size - 0.5, and takes `fill`
/// outside. `nearest` and `label` only copy values. `automatic` is `linear` or an average: whether
/// the image holds labels is for the caller to settle. Every value of the image must be finite.
void resample(Backend& backend, const Image& image, const Grid& reference,
              const Mapping& moving_from_fixed, Interpolation interpolation, float fill,
              std::span<float> out);

/// The same for an image that may have gaps, which are values that are not finite. A gap keeps its
/// place and its size, and no other voxel is blended with it. An average leaves the gaps out.
/// `tick` is told the share that is done, and may throw to stop.
void resample_with_gaps(Backend& backend, const Image& image, const Grid& reference,
                        const Mapping& moving_from_fixed, Interpolation interpolation, float fill,
                        std::span<float> out, const std::function<void(double)>& tick = {});

/// How many points `automatic` averages along each axis of a new voxel. It is one on all three
/// unless that voxel is over twice as coarse as the image's along some axis.
Vector3 points_per_voxel(const Grid& image, const Grid& reference, const Affine& moving_from_fixed);

/// Whether any voxel of `reference` falls inside the image.
bool overlaps(const Grid& image, const Grid& reference, const Mapping& moving_from_fixed);

}  // namespace ninefold
