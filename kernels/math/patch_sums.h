#pragma once

// Intensity scores, summed over small patches of the probe.

#include <cmath>
#include <cstring>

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
                               const SeenPatch& seen) {
  PatchVectors each;  // NOLINT(*-member-init): filled next.
  for (int i = 0; i < kOwnPoints; ++i) {
    each.set(i, by_value[i] * seen.other->slopes[i]);
  }
  const Float3 pull{patch_total(each.x), patch_total(each.y), patch_total(each.z)};
  const Float3 centre = seen.own->centre;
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

  /// A patch whose summed squares are under this is left out.
  [[nodiscard]] NINEFOLD_SHARED float noise() const { return noise_variance * kPatchPoints; }

  /// What a patch sees. The last two are sums.
  struct Moments {
    float mean;
    float scatter;
    float covariance;
  };
  /// The line that predicts the probe from that, and the score's derivative by what is left over.
  struct Line {
    float mean;
    float slope;
    float gain;
  };

  class Accumulator {
   public:
    NINEFOLD_SHARED void add(const CorrelationJob& job, const Pose& pose, std::int64_t index) {
      with_patch(job.set, pose, index, job.noise(), [&](const SeenPatch& seen) { add(job, seen); });
    }
    NINEFOLD_SHARED void add(const CorrelationJob& job, const SeenPatch& seen) {
      add_pull(seen, add_score(job, seen, moments_of(seen)));
    }

    // The three parts of that. Each waits for the last, so a CPU takes several patches through
    // each.
    NINEFOLD_SHARED static Moments moments_of(const SeenPatch& seen) {
      const float typical = of_first_point(seen.other->values[0]);
      PatchVectors terms;  // NOLINT(*-member-init): filled next.
      for (int i = 0; i < kOwnPoints; ++i) {
        const float other = seen.other->values[i] - typical;
        terms.set(i, other * Float3{1, other, seen.own->values[own_point(i)] - seen.own->mean});
      }
      const float sum = patch_total(terms.x);
      return {typical + sum / kPatchPoints, patch_total(terms.y) - sum * sum / kPatchPoints,
              patch_total(terms.z)};
    }
    NINEFOLD_SHARED Line add_score(const CorrelationJob& job, const SeenPatch& seen,
                                   const Moments& moments) {
      const float noise = job.noise();
      const float weight = seen.own->scatter < noise ? 0 : seen.weight;
      const float per_seen = 1 / (moments.scatter + noise);
      const float per_own = 1 / (seen.own->scatter + noise);
      const float slope = moments.covariance * per_seen;
      const float unexplained = 1 - job.trust * slope * moments.covariance * per_own;
      sums_.score -= weight * logf(unexplained);
      sums_.weight += weight * (1 - noise * per_own) * (1 - noise * per_seen);
      return {moments.mean, slope, weight * 2 * job.trust * slope * per_own / unexplained};
    }
    NINEFOLD_SHARED void add_pull(const SeenPatch& seen, const Line& line) {
      PatchValues by_value;  // NOLINT(*-member-init): filled next.
      for (int i = 0; i < kOwnPoints; ++i) {
        by_value[i] = line.gain * (seen.own->values[own_point(i)] - seen.own->mean -
                                   line.slope * (seen.other->values[i] - line.mean));
      }
      add_slope(sums_.slope, by_value, seen);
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

/// The patches' pulls on their centres, times each product of two of (x, y, z, 1) there. A patch
/// only ever moves as a whole, so how these change with three shifts gives the score's curvature by
/// all twelve entries of a pose.
struct PullMomentsJob {
  static constexpr int kLanes = kPatchPoints;
  using Pose = PatchPose;
  /// By the pairs (i, j) with j <= i, in order.
  using Sums = std::array<Float3, 10>;

  CorrelationJob correlation;

  [[nodiscard]] NINEFOLD_SHARED std::int64_t item_count() const { return correlation.set.count; }

  class Accumulator {
   public:
    NINEFOLD_SHARED void add(const PullMomentsJob& job, const Pose& pose, std::int64_t index) {
      with_patch(job.correlation.set, pose, index, job.correlation.noise(),
                 [&](const SeenPatch& seen) { add(job, seen); });
    }
    NINEFOLD_SHARED void add(const PullMomentsJob& job, const SeenPatch& seen) {
      CorrelationJob::Accumulator one;
      one.add(job.correlation, seen);
      const auto [x, y, z] = seen.own->centre;
      const std::array<float, 10> products{x * x, y * x, y * y, z * x, z * y, z * z, x, y, z, 1};
      for (int i = 0; i < 10; ++i) {
        sums_[i] = sums_[i] + products[i] * one.sums().slope.shift;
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

NINEFOLD_SHARED std::uint32_t count_of(float weight, float share) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative.
  return static_cast<int>(kCountUnit * weight * share + 0.5F);
}

/// The gradient of any function of the joint histogram, given its derivative by each count. The
/// same samples give the correlation too.
struct HistogramSlopeJob {
  static constexpr int kLanes = kPatchPoints;

  CorrelationJob correlation;

  [[nodiscard]] NINEFOLD_SHARED std::int64_t item_count() const { return correlation.set.count; }

  struct Pose {
    PatchPose pose;
    std::array<float, kHistogramCells> by_count;
  };
  struct Sums {
    PatchSums correlation;
    PatchSums histogram;
  };

  struct Accumulator {
    CorrelationJob::Accumulator correlation;
    PatchSums histogram;

    NINEFOLD_SHARED void add(const HistogramSlopeJob& job, const Pose& pose, std::int64_t index) {
      with_patch(job.correlation.set, pose.pose, index, 0, [&](const SeenPatch& seen) {
        correlation.add(job.correlation, seen);
        add_pull(pose, seen);
      });
    }
    NINEFOLD_SHARED void add_pull(const Pose& pose, const SeenPatch& seen) {
      // NOLINTBEGIN(*-member-init): each is filled before it is read.
      std::array<int, kOwnPoints> cells;
      std::array<float, kOwnPoints> fractions;
      std::array<std::array<float, 4>, kOwnPoints> by_count;
      PatchValues by_value;
      // NOLINTEND(*-member-init)
      for (int i = 0; i < kOwnPoints; ++i) {
        const HistogramPlace place =
            histogram_place(seen.own->values[own_point(i)], seen.other->values[i]);
        cells[i] = place.first_cell;
        fractions[i] = place.fraction;
      }
      for (int i = 0; i < kOwnPoints; ++i) {  // By itself, this is no gather.
        memcpy(&by_count[i], &pose.by_count[cells[i]], sizeof by_count[i]);
      }
      for (int i = 0; i < kOwnPoints; ++i) {
        const std::array<float, 4> slopes = spline_slopes(fractions[i]);
        by_value[i] = seen.weight * kColumnsPerUnit *
                      (slopes[0] * by_count[i][0] + slopes[1] * by_count[i][1] +
                       slopes[2] * by_count[i][2] + slopes[3] * by_count[i][3]);
      }
      add_slope(histogram.slope, by_value, seen);
    }

    [[nodiscard]] NINEFOLD_SHARED Sums sums() const { return {correlation.sums(), histogram}; }
  };
};

}  // namespace ninefold
