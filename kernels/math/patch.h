#pragma once

// Small patches of the probe, laid on the other image.

#include "kernels/math/lanes.h"
#include "kernels/math/scatter.h"

namespace ninefold {

inline constexpr int kPatchPoints = 32;

// A CPU's thread has all of a patch's points, in vector lanes. A GPU's has one, and its warp has
// the rest, so each thread of a warp ends with the same sums.
#ifdef __CUDA_ARCH__
inline constexpr int kOwnPoints = 1;
NINEFOLD_SHARED int own_point(int /*i*/) { return static_cast<int>(threadIdx.x) % kPatchPoints; }
NINEFOLD_SHARED float of_first_point(float value) { return __shfl_sync(~0U, value, 0); }
NINEFOLD_SHARED float over_patch(float sum) {
  for (int lanes = kPatchPoints / 2; lanes > 0; lanes /= 2) {
    sum += __shfl_xor_sync(~0U, sum, lanes);
  }
  return sum;
}
#else
inline constexpr int kOwnPoints = kPatchPoints;
NINEFOLD_SHARED int own_point(int i) { return i; }
NINEFOLD_SHARED float of_first_point(float value) { return value; }
NINEFOLD_SHARED float over_patch(float sum) { return sum; }
#endif

using PatchValues = std::array<float, kPatchPoints>;

/// Of each thread's own points. A CPU adds by halves: point by point, each sum would wait for the
/// last.
NINEFOLD_SHARED float patch_total(const PatchValues& values) {
#ifdef __CUDACC__
  return over_patch(values[0]);
#else
  using Eight [[gnu::vector_size(32)]] = float;
  Eight parts[4];  // NOLINT(*-avoid-c-arrays): a template argument would lose the attribute.
  __builtin_memcpy(parts, values.data(), sizeof parts);
  const Eight eight = (parts[0] + parts[2]) + (parts[1] + parts[3]);
  const auto four = __builtin_shufflevector(eight, eight, 0, 1, 2, 3) +
                    __builtin_shufflevector(eight, eight, 4, 5, 6, 7);
  const auto two = four + __builtin_shufflevector(four, four, 2, 3, 2, 3);
  return two[0] + two[1];
#endif
}

struct Patch {
  Float3 centre;
  float mean = 0;
  float scatter = 0;                       ///< The summed squares about the mean; -1 if unused.
  std::array<float, kPatchPoints> values;  ///< The probe's intensities, 0 to 1.
};

using PatchVectors = Vectors<kPatchPoints>;

/// A volume's values and index gradients at a thread's own points of a patch.
struct alignas(64) PatchSamples {
  std::array<float, kPatchPoints> values;
  PatchVectors slopes;
};

/// A CPU's three passes over a patch, which need not follow each other at once.
class PatchSampler {  // NOLINT(*-member-init): each pass fills what the next reads.
 public:
  NINEFOLD_SHARED void place(Int3 size, const Affine3f& index_from_offset,
                             const PatchVectors& offsets) {
    for (int i = 0; i < kPatchPoints; ++i) {
      places_.set(i, size, index_from_offset * offsets[i]);
    }
  }
  [[nodiscard]] NINEFOLD_SHARED const Places<kPatchPoints>& places() const { return places_; }
  NINEFOLD_SHARED void read(const VolumeView& volume) {
    places_.read(volume.data, volume.size, cubes_);
  }
  NINEFOLD_SHARED void blend(PatchSamples& out) const {
    NINEFOLD_LANES
    for (int i = 0; i < kPatchPoints; ++i) {
      const Sloped<float> seen = places_.blended(cubes_, i);
      out.values[i] = seen.value;
      out.slopes.set(i, {seen.dx, seen.dy, seen.dz});
    }
  }

 private:
  alignas(64) Places<kPatchPoints> places_;
  alignas(64) Cubes<kPatchPoints> cubes_;
};

/// Trilinear, and clamped at the border. The volume has at least two voxels along each axis.
NINEFOLD_SHARED void sample_patch(const VolumeView& volume, const Affine3f& index_from_offset,
                                  const PatchVectors& offsets, PatchSamples& out) {
#ifdef __CUDA_ARCH__
  const Sloped<float> seen =
      blend(volume.data, cell_around(volume.size, index_from_offset * offsets[own_point(0)]));
  out.values[0] = seen.value;
  out.slopes.set(0, {seen.dx, seen.dy, seen.dz});
#else
  PatchSampler sampler;
  sampler.place(volume.size, index_from_offset, offsets);
  sampler.read(volume);
  sampler.blend(out);
#endif
}

/// out[i] = the patch of the volume around place i.
struct SamplePatchesJob {
  VolumeView volume;
  Affine3f index_from_point;
  Scatter places;
  PatchVectors offsets;
  Patch* out = nullptr;

  NINEFOLD_SHARED void operator()(std::int64_t index) const {
    if (place(index)) {
      PatchSamples seen;  // NOLINT(*-member-init): filled next.
      sample_patch(volume, index_from_offset(out[index]), offsets, seen);
      fill(out[index], seen);
    }
  }

  /// Sets a patch's centre, and says whether it is used.
  [[nodiscard]] NINEFOLD_SHARED bool place(std::int64_t index) const {
    const auto [centre, is_used] = places[index];
    out[index].centre = centre;
    if (!is_used) {
      out[index].scatter = -1;
    }
    return is_used;
  }
  [[nodiscard]] NINEFOLD_SHARED Affine3f index_from_offset(const Patch& patch) const {
    return {index_from_point.linear, index_from_point * patch.centre};
  }
  NINEFOLD_SHARED static void fill(Patch& patch, const PatchSamples& seen) {
    const float typical = of_first_point(seen.values[0]);
    PatchValues own;      // NOLINT(*-member-init): filled next.
    PatchValues squares;  // NOLINT(*-member-init)
    for (int i = 0; i < kOwnPoints; ++i) {
      own[i] = seen.values[i] - typical;
      squares[i] = own[i] * own[i];
      patch.values[own_point(i)] = seen.values[i];
    }
    const float sum = patch_total(own);
    patch.mean = typical + sum / kPatchPoints;
    patch.scatter = clamp_to(patch_total(squares) - sum * sum / kPatchPoints, 0.F, FLT_MAX);
  }
};

/// The probe's patches, and the image that they are laid on.
struct PatchSet {
  VolumeView other;
  MaskView mask;
  const Patch* patches = nullptr;
  std::int64_t count = 0;
  PatchVectors offsets;  ///< From a patch's centre to its points.
  std::int64_t stride = 1;

  NINEFOLD_SHARED const Patch& operator[](std::int64_t i) const { return patches[i * stride]; }
};

struct PatchPose {
  Affine3f index_from_point;  ///< Places the patches' centres.
  /// Decides which patches count, and their shape. It stays put while the centres are optimised.
  /// Otherwise a slab would gain by being squeezed into the other field of view, and any scan by
  /// being stretched, since a larger patch holds more contrast for the same noise.
  Affine3f anchor;
  Float3 margin;  ///< How far inside the other image a patch's centre must lie, in voxels.
  const PatchSamples* kept = nullptr;  ///< What each patch sees, if a CPU has sampled that already.

  [[nodiscard]] NINEFOLD_SHARED Affine3f index_from_offset(Float3 centre) const {
    return {anchor.linear, index_from_point * centre};
  }
};

/// Rises from 0 to 1 over one voxel, so that nearly equal anchors give nearly equal scores.
NINEFOLD_SHARED float patch_weight(const PatchSet& set, const PatchPose& pose, const Patch& patch) {
  const Float3 at = pose.anchor * patch.centre;
  const Float3 low = at - pose.margin;
  const Float3 high = to_float(set.other.size - Int3{1, 1, 1}) - pose.margin - at;
  const auto ramp = [](float a, float b) { return clamp_to((a < b ? a : b) + 0.5F, 0.F, 1.F); };
  const float weight = ramp(low.x, high.x) * ramp(low.y, high.y) * ramp(low.z, high.z);
  return patch.scatter >= 0 && weight > 0 && admits(set.mask, at) ? weight : 0;
}

/// A patch that counts, and what it sees of the other image.
struct SeenPatch {
  const Patch* own = nullptr;
  const PatchSamples* other = nullptr;
  float weight = 0;
};

/// Calls `take(seen)` if the patch counts, and scatters by at least this much.
template <class Take>
NINEFOLD_SHARED void with_patch(const PatchSet& set, const PatchPose& pose, std::int64_t index,
                                float least_scatter, const Take& take) {
  const Patch& patch = set[index];
  if (const float weight = patch_weight(set, pose, patch);
      weight != 0 && patch.scatter >= least_scatter) {
    PatchSamples samples;  // NOLINT(*-member-init): filled next.
    sample_patch(set.other, pose.index_from_offset(patch.centre), set.offsets, samples);
    take(SeenPatch{&patch, &samples, weight});
  }
}

}  // namespace ninefold
