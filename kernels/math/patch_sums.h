#pragma once

// Intensity scores, summed over small patches of the probe.

#include <cmath>

#include "kernels/math/moments.h"
#include "kernels/math/resampling.h"

namespace ninefold {

inline constexpr int kPatchPoints = 32;

struct Patch {
  Float3 centre;
  float mean = 0;
  float scatter = 0;                       ///< The summed squares about the mean.
  std::array<float, kPatchPoints> values;  ///< The probe's intensities, 0 to 1.
};

using PatchOffsets = std::array<Float3, kPatchPoints>;

/// out[i] = the patch of the volume around centres[i].
struct SamplePatchesJob {
  VolumeView volume;
  Affine3f index_from_point;
  const Float3* centres = nullptr;
  std::int64_t count = 0;
  PatchOffsets offsets;
  Patch* out = nullptr;

  NINEFOLD_SHARED void operator()(std::int64_t i) const {
    Moments moments;
    for (int k = 0; k < kPatchPoints; ++k) {
      out[i].values[k] = trilinear(volume, index_from_point * (centres[i] + offsets[k]));
      moments.add(1, out[i].values[k] - out[i].values[0]);
    }
    out[i].centre = centres[i];
    out[i].mean = out[i].values[0] + moments.sum / kPatchPoints;
    out[i].scatter = moments.scatter();
  }
};

/// The probe's patches, and the image that they are laid on.
struct PatchSet {
  VolumeView other;
  MaskView mask;
  const Patch* patches = nullptr;
  std::int64_t count = 0;
  PatchOffsets offsets;  ///< From a patch's centre to its points.
};

struct PatchPose {
  Affine3f index_from_point;
  /// The pose that decides which patches count. It stays put while `index_from_point` is
  /// optimised: otherwise a slab would gain by being squeezed into the other field of view.
  Affine3f anchor;
  Float3 margin;  ///< How far inside the other image a patch's centre must lie, in voxels.
};

/// Rises from 0 to 1 over one voxel, so that nearly equal anchors give nearly equal scores.
NINEFOLD_SHARED float patch_weight(const PatchSet& set, const PatchPose& pose, Float3 centre) {
  const Float3 at = pose.anchor * centre;
  const Float3 low = at - pose.margin;
  const Float3 high = to_float(set.other.size - Int3{1, 1, 1}) - pose.margin - at;
  const auto ramp = [](float a, float b) { return clamp_to((a < b ? a : b) + 0.5F, 0.F, 1.F); };
  const float weight = ramp(low.x, high.x) * ramp(low.y, high.y) * ramp(low.z, high.z);
  return weight > 0 && admits(set.mask, at) ? weight : 0;
}

/// A score's value and its derivatives by the twelve entries of `index_from_point`.
struct PatchSums {
  float score = 0;
  float weight = 0;
  Affine3f slope{{{}, {}, {}}, {}};
};

NINEFOLD_SHARED void add_pull(Affine3f& slope, Float3 pull, Float3 point) {
  slope.linear.x = slope.linear.x + point.x * pull;
  slope.linear.y = slope.linear.y + point.y * pull;
  slope.linear.z = slope.linear.z + point.z * pull;
  slope.shift = slope.shift + pull;
}

NINEFOLD_SHARED Sloped<float> sloped_value(const VolumeView& volume, Float3 at) {
  return blend(volume.data, cell_around(volume.size, at));
}

/// Correlation within each patch, where a bias field is flat and contrast has one sign. A patch
/// adds -log(1 - trust * rho^2): its information if `trust` is 1, and bounded below that, so that
/// neither a lesion nor a perfect match outweighs the rest.
struct CorrelationJob {
  static constexpr int kChunk = 128;
  using Pose = PatchPose;
  using Sums = PatchSums;

  PatchSet set;
  float noise_variance = 0;  ///< Added to each patch's variance, so that flat ones score nothing.
  float trust = 0;

  [[nodiscard]] NINEFOLD_SHARED std::int64_t item_count() const { return set.count; }

  class Accumulator {
   public:
    NINEFOLD_SHARED void add(const CorrelationJob& job, const Pose& pose, std::int64_t index) {
      const Patch& patch = job.set.patches[index];
      const float weight = patch_weight(job.set, pose, patch.centre);
      const float noise = job.noise_variance * kPatchPoints;
      if (weight == 0 || patch.scatter < noise) {
        return;
      }
      std::array<Sloped<float>, kPatchPoints> seen;  // NOLINT(*-member-init): filled next.
      float seen_mean = 0;
      for (int i = 0; i < kPatchPoints; ++i) {
        seen[i] = sloped_value(job.set.other,
                               pose.index_from_point * (patch.centre + job.set.offsets[i]));
        seen_mean += seen[i].value / kPatchPoints;
      }
      const float own_variance = patch.scatter + noise;
      float seen_variance = noise;
      float covariance = 0;
      for (int i = 0; i < kPatchPoints; ++i) {
        const float own = patch.values[i] - patch.mean;
        const float other = seen[i].value - seen_mean;
        seen_variance += other * other;
        covariance += own * other;
      }
      const float fit = covariance / seen_variance;
      const float unexplained = 1 - job.trust * fit * covariance / own_variance;
      const float gain = weight * 2 * job.trust * fit / (own_variance * unexplained);
      sums_.score -= weight * logf(unexplained);
      sums_.weight += weight;
      for (int i = 0; i < kPatchPoints; ++i) {
        const float residual = patch.values[i] - patch.mean - fit * (seen[i].value - seen_mean);
        add_pull(sums_.slope, gain * residual * Float3{seen[i].dx, seen[i].dy, seen[i].dz},
                 patch.centre + job.set.offsets[i]);
      }
    }

    [[nodiscard]] NINEFOLD_SHARED Sums sums() const { return sums_; }

   private:
    Sums sums_;
  };
};

// A joint histogram has a row for each bin of the probe. The other image's value spreads over four
// columns as a cubic B-spline, which makes the counts differentiable. Counts are fixed-point
// integers, whose sum does not depend on the order of addition.
inline constexpr int kHistogramRows = 32;
inline constexpr int kHistogramColumns = 32;
inline constexpr int kHistogramCells = kHistogramRows * kHistogramColumns;
inline constexpr float kCountUnit = 65536;
inline constexpr float kColumnsPerUnit = kHistogramColumns - 3.001F;

struct HistogramPlace {
  int first_cell = 0;
  float fraction = 0;
};

NINEFOLD_SHARED HistogramPlace histogram_place(float own, float seen) {
  const int row = clamp_to(static_cast<int>(own * kHistogramRows), 0, kHistogramRows - 1);
  const float column = clamp_to(seen, 0.F, 1.F) * kColumnsPerUnit;
  const int first = static_cast<int>(column);
  return {row * kHistogramColumns + first, column - static_cast<float>(first)};
}

/// Calls `count(cell, amount)` for each point of one patch.
template <class Count>
NINEFOLD_SHARED void count_patch(const PatchSet& set, const PatchPose& pose, std::int64_t index,
                                 const Count& count) {
  const Patch& patch = set.patches[index];
  const float weight = kCountUnit * patch_weight(set, pose, patch.centre);
  for (int i = 0; weight > 0 && i < kPatchPoints; ++i) {
    const HistogramPlace place = histogram_place(
        patch.values[i],
        trilinear(set.other, pose.index_from_point * (patch.centre + set.offsets[i])));
    const std::array<float, 4> shares = spline_weights(place.fraction);
    for (int j = 0; j < 4; ++j) {
      count(place.first_cell + j, static_cast<std::uint32_t>(rintf(weight * shares[j])));
    }
  }
}

/// The gradient of any function of the joint histogram, given its derivative by each count.
struct HistogramSlopeJob {
  static constexpr int kChunk = CorrelationJob::kChunk;
  using Sums = PatchSums;

  PatchSet set;

  [[nodiscard]] NINEFOLD_SHARED std::int64_t item_count() const { return set.count; }

  struct Pose {
    PatchPose pose;
    std::array<float, kHistogramCells> by_count;
  };

  class Accumulator {
   public:
    NINEFOLD_SHARED void add(const HistogramSlopeJob& job, const Pose& pose, std::int64_t index) {
      const Patch& patch = job.set.patches[index];
      const float weight = patch_weight(job.set, pose.pose, patch.centre);
      sums_.weight += weight;
      for (int i = 0; weight > 0 && i < kPatchPoints; ++i) {
        const Float3 point = patch.centre + job.set.offsets[i];
        const Sloped<float> seen = sloped_value(job.set.other, pose.pose.index_from_point * point);
        const HistogramPlace place = histogram_place(patch.values[i], seen.value);
        const std::array<float, 4> slopes = spline_slopes(place.fraction);
        float pull = 0;
        for (int j = 0; j < 4; ++j) {
          pull += slopes[j] * pose.by_count[place.first_cell + j];
        }
        add_pull(sums_.slope, weight * pull * kColumnsPerUnit * Float3{seen.dx, seen.dy, seen.dz},
                 point);
      }
    }

    [[nodiscard]] NINEFOLD_SHARED Sums sums() const { return sums_; }

   private:
    Sums sums_;
  };
};

}  // namespace ninefold
