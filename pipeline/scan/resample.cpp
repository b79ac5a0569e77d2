#include "pipeline/scan/resample.h"

#include <algorithm>
#include <utility>

#include "ninefold/error.h"
#include "pipeline/scan/shared_volume.h"

namespace ninefold {
namespace {

Sampler sampler_for(Interpolation interpolation) {
  switch (interpolation) {
    case Interpolation::nearest:
      return Sampler::nearest;
    case Interpolation::linear:
      return Sampler::linear;
    case Interpolation::cubic:
      return Sampler::spline;
    case Interpolation::sinc:
      return Sampler::sinc;
    case Interpolation::label:
      return Sampler::label;
  }
  throw InputError("unknown interpolation");
}

}  // namespace

void resample(Backend& backend, const Image& image, const Grid& reference,
              const Affine& moving_from_fixed, Interpolation interpolation, float fill,
              std::span<float> out) {
  if (std::cmp_not_equal(out.size(), reference.voxel_count())) {
    throw InputError("the output buffer does not match the reference grid");
  }
  Volume source = share(backend, image);
  if (interpolation == Interpolation::cubic) {
    source = filter_volume(
        backend, source.view(),
        {spline_taps(source.size.x), spline_taps(source.size.y), spline_taps(source.size.z)});
  }
  Affine source_from_target =
      image.grid().world_from_index.inverse() * moving_from_fixed * reference.world_from_index;
  // Rounding noise would otherwise smear a grid onto itself, and break ties at half voxels.
  source_from_target.matrix() = (source_from_target.matrix() * 0x1p32).array().round() * 0x1p-32;

  // Slabs bound the memory that the output takes on the back end.
  constexpr std::int64_t kSlabVoxels = std::int64_t{1} << 24;
  const Int3 size = narrow(reference.size);
  const std::int64_t plane = std::int64_t{size.x} * size.y;
  const int depth = static_cast<int>(std::clamp<std::int64_t>(kSlabVoxels / plane, 1, size.z));
  const Buffer<float> slab = backend.allocate<float>(plane * depth);
  for (int z = 0; z < size.z; z += depth) {
    const Int3 part{size.x, size.y, std::min(depth, size.z - z)};
    backend.resample({.source = source.view(),
                      .source_from_target = narrow(source_from_target),
                      .sampler = sampler_for(interpolation),
                      .fill = fill,
                      .origin = {0, 0, z},
                      .size = part,
                      .out = slab.data()});
    backend.read_bytes(slab.data(), &out[z * plane], cell_count(part) * sizeof(float));
  }
}

}  // namespace ninefold
