#pragma once

// Intensity scores, summed over small patches of the probe.

#include <cmath>

#include "kernels/math/patch.h"
#include "kernels/math/resampling.h"

namespace ninefold {

/// A score's value and its derivatives by the twelve entries of `index_from_point`.
struct PatchSums {
  float score = 0;
  float weight = 0;
  Affine3f slope{{{}, {}, {}}, {}};
};

/// Adds one patch's pull on its centre, given the score's derivative by each value seen.
NINEFOLD_SHARED void add_slope(Affine3f& slope, const PatchValues& by_value,
                               const PatchSamples& seen, Float3 centre) {
  PatchVectors each;  // NOLINT(*-member-init): filled next.
  for (int i = 0; i < kOwnPoints; ++i) {
    each.set(i, by_value[i] * seen.slopes[i]);
  }
  const Float3 pull{patch_total(each.x), patch_total(each.y), patch_total(each.z)};
  const Linear3f& sum = slope.linear;
  slope = {{sum.x + centre.x * pull, sum.y + centre.y * pull, sum.z + centre.z * pull},
           slope.shift + pull};
}

/// Correlation within each patch, where a bias field is flat and contrast has one sign. A patch
/// adds -log(1 - trust * rho^2): its information if `trust` is 1, and bounded below that, so that
/// neither a lesion nor a perfect match outweighs the rest.
struct CorrelationJob {
  static constexpr int kLanes = kPatchPoints;
  using Pose = PatchPose;
  using Sums = PatchSums;

  PatchSet set;
  float noise_variance = 0;  ///< Added to each patch's variance, so that flat ones score nothing.
  float trust = 0;

  [[nodiscard]] NINEFOLD_SHARED std::int64_t item_count() const { return set.count; }

  class Accumulator {
   public:
    NINEFOLD_SHARED void add(const CorrelationJob& job, const Pose& pose, std::int64_t index) {
      const Patch& patch = job.set[index];
      const float weight = patch_weight(job.set, pose, patch);
      const float noise = job.noise_variance * kPatchPoints;
      if (weight == 0 || patch.scatter < noise) {
        return;
      }
      PatchSamples scratch;  // NOLINT(*-member-init): filled next.
      const PatchSamples& seen = samples_of(job.set, pose, index, scratch);
      const float typical = of_first_point(seen.values[0]);
      PatchVectors terms;  // NOLINT(*-member-init): filled next.
      for (int i = 0; i < kOwnPoints; ++i) {
        const float other = seen.values[i] - typical;
        terms.set(i, other * Float3{1, other, patch.values[own_point(i)] - patch.mean});
      }
      const float sum = patch_total(terms.x);
      const float squares = patch_total(terms.y);
      const float covariance = patch_total(terms.z);
      const float seen_mean = typical + sum / kPatchPoints;
      const float seen_variance = squares - sum * sum / kPatchPoints + noise;
      const float own_variance = patch.scatter + noise;
      const float fit = covariance / seen_variance;
      const float unexplained = 1 - job.trust * fit * covariance / own_variance;
      const float gain = weight * 2 * job.trust * fit / (own_variance * unexplained);
      sums_.score -= weight * logf(unexplained);
      sums_.weight += weight * (1 - noise / own_variance) * (1 - noise / seen_variance);
      PatchValues by_value;  // NOLINT(*-member-init): filled next.
      for (int i = 0; i < kOwnPoints; ++i) {
        by_value[i] =
            gain * (patch.values[own_point(i)] - patch.mean - fit * (seen.values[i] - seen_mean));
      }
      add_slope(sums_.slope, by_value, seen, patch.centre);
    }

    [[nodiscard]] NINEFOLD_SHARED Sums sums() const { return sums_; }

   private:
    Sums sums_;
  };
};

/// out[i] = what patch i adds to the correlation score.
struct EachPatchJob {
  CorrelationJob job;
  PatchPose pose;
  PatchSums* out = nullptr;

  NINEFOLD_SHARED void operator()(std::int64_t i) const {
    CorrelationJob::Accumulator one;
    one.add(job, pose, i);
    out[i] = one.sums();
  }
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

NINEFOLD_SHARED std::uint32_t count_of(float weight, float share) {
  return static_cast<int>(rintf(kCountUnit * weight * share));
}

/// The gradient of any function of the joint histogram, given its derivative by each count.
struct HistogramSlopeJob {
  static constexpr int kLanes = kPatchPoints;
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
      const Patch& patch = job.set[index];
      const float weight = patch_weight(job.set, pose.pose, patch);
      if (weight == 0) {
        return;
      }
      PatchSamples scratch;  // NOLINT(*-member-init): filled next.
      const PatchSamples& seen = samples_of(job.set, pose.pose, index, scratch);
      PatchValues by_value{};
      for (int i = 0; i < kOwnPoints; ++i) {
        const HistogramPlace place = histogram_place(patch.values[own_point(i)], seen.values[i]);
        const std::array<float, 4> slopes = spline_slopes(place.fraction);
        for (int j = 0; j < 4; ++j) {
          by_value[i] += weight * kColumnsPerUnit * slopes[j] * pose.by_count[place.first_cell + j];
        }
      }
      sums_.weight += weight;
      add_slope(sums_.slope, by_value, seen, patch.centre);
    }

    [[nodiscard]] NINEFOLD_SHARED Sums sums() const { return sums_; }

   private:
    Sums sums_;
  };
};

}  // namespace ninefold
