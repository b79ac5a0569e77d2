#pragma once

// The direct kernel's arithmetic: one flat index in, one candidate's score out.

#include <cmath>

#include "kernels/math/feature.h"
#include "kernels/math/moments.h"
#include "transforms/grid_index.h"

namespace ninefold {

enum class DirectScore : std::uint8_t { orientation, ncc, cr, nmi };

inline constexpr int kDirectBins = 32;

struct alignas(16) ValuePoint {
  Float3 at;
  float value = 0;
};

/// fitness[i] = the score of candidate `first + i`, which takes a fixed point p, measured from the
/// frame's centre, to t + R U p or t + U R p, with U = stretch_left diag(scale) stretch_right.
struct DirectJob {
  NineAxes axes;
  Linear3f stretch_left;
  Linear3f stretch_right;
  bool stretch_first = true;
  Linear3f reflection;  ///< U with its scales and shear taken out, for turning features.
  Affine3f index_from_moving;
  DirectScore score = DirectScore::ncc;
  std::int64_t sample_count = 0;

  // For the orientation score.
  FeatureView moving_features;
  const FeaturePoint* feature_points = nullptr;

  // For the others. Sorting the samples by intensity bin lets a thread finish one row of the joint
  // histogram before it starts the next.
  VolumeView moving;
  MaskView mask;
  const ValuePoint* value_points = nullptr;
  std::array<int, kDirectBins> bin_ends{};
  float least_overlap = 1;  ///< With fewer samples inside than this, the score fades to zero.

  std::int64_t first = 0;
  std::int64_t count = 0;
  float* fitness = nullptr;
};

/// The cosine between the two fields of features. The significance finds a pose among all there
/// are, but leans to stretched ones, and the caller's grid may be fine enough for that to matter.
NINEFOLD_SHARED float direct_orientation(const DirectJob& job, const Affine3f& index_from_point,
                                         const Linear3f& rotation) {
  const FeatureTurn turn = feature_turn(rotation);
  Tally sum{};
  float own = kEnergyFloor;
  float other = kEnergyFloor;
  for (std::int64_t i = 0; i < job.sample_count; ++i) {
    const FeaturePoint& point = job.feature_points[i];
    const Channels seen = feature_at(job.moving_features, index_from_point * point.at);
    sum = sum + tally(turned(turn, point.q), seen);
    own += point.q[kEnergy];
    other += seen[kEnergy];
  }
  return agreement_of(sum) / sqrtf(own * other);
}

/// An intensity score, and how many samples it rests on.
struct Overlapped {
  float score = 0;
  float count = 0;
};

/// `look(i)` gives sample i's value in the moving image, and a count of 1 or 0 for whether it fell
/// inside. Weights in place of branches keep many fetches in flight.
template <class Look>
NINEFOLD_SHARED Overlapped direct_ncc(const DirectJob& job, const Look& look) {
  Moments own;
  Moments other;
  float products = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 8
#endif
  for (int i = 0; i < job.bin_ends[kDirectBins - 1]; ++i) {
    const Overlapped seen = look(i);
    const float value = job.value_points[i].value - 0.5F;
    own.add(seen.count, value);
    other.add(seen.count, seen.score - 0.5F);
    products += seen.count * value * (seen.score - 0.5F);
  }
  if (own.is_flat() || other.is_flat()) {
    return {};
  }
  return {(products - own.sum * other.sum / own.count) / sqrtf(own.scatter() * other.scatter()),
          own.count};
}

template <class Look>
NINEFOLD_SHARED Overlapped direct_cr(const DirectJob& job, const Look& look) {
  Moments all;
  float within = 0;
  for (int bin = 0, i = 0; bin < kDirectBins; ++bin) {
    Moments row;
    for (; i < job.bin_ends[bin]; ++i) {
      const Overlapped seen = look(i);
      row.add(seen.count, seen.score - 0.5F);
    }
    within += row.scatter();
    all = {all.count + row.count, all.sum + row.sum, all.squares + row.squares};
  }
  return all.is_flat() ? Overlapped{} : Overlapped{1 - within / all.scatter(), all.count};
}

NINEFOLD_SHARED float n_log_n(float n) { return n > 0 ? n * logf(n) : 0; }

/// (H(fixed) + H(moving)) / H(both) - 1, so that independent images score zero.
template <class Look>
NINEFOLD_SHARED Overlapped direct_nmi(const DirectJob& job, const Look& look) {
  std::array<float, kDirectBins> columns{};
  float total = 0;
  float margins = 0;
  float joint = 0;
  for (int bin = 0, i = 0; bin < kDirectBins; ++bin) {
    std::array<float, kDirectBins> row{};
    for (; i < job.bin_ends[bin]; ++i) {
      const Overlapped seen = look(i);
      const float place = clamp_to(seen.score, 0.F, 1.F) * (kDirectBins - 1);
      const int left = clamp_to(static_cast<int>(place), 0, kDirectBins - 2);
      const float share = place - static_cast<float>(left);
      row[left] += seen.count * (1 - share);
      row[left + 1] += seen.count * share;
    }
    float in_row = 0;
    for (int column = 0; column < kDirectBins; ++column) {
      joint += n_log_n(row[column]);
      columns[column] += row[column];
      in_row += row[column];
    }
    margins += n_log_n(in_row);
    total += in_row;
  }
  for (const float in_column : columns) {
    margins += n_log_n(in_column);
  }
  const float joint_entropy = n_log_n(total) - joint;
  if (joint_entropy <= 1e-3F * total) {
    return {};
  }
  return {(2 * n_log_n(total) - margins) / joint_entropy - 1, total};
}

/// `fetch(index_from_point, points, i)` interpolates the moving image at point i, clamped at its
/// border. The points are asked for in order.
template <DirectScore Score, bool Masked, class Fetch>
NINEFOLD_SHARED float direct_score(const DirectJob& job, std::int64_t index, Fetch& fetch) {
  const NineValues nine = candidate_at(job.axes, index);
  const Linear3f rotation = euler_rotation(nine.rotation_rad);
  const Linear3f stretch = scaled_product(job.stretch_left, nine.scale, job.stretch_right);
  const Affine3f index_from_point{
      job.index_from_moving.linear * (job.stretch_first ? rotation * stretch : stretch * rotation),
      job.index_from_moving * nine.translation_mm};
  if constexpr (Score == DirectScore::orientation) {
    return direct_orientation(
        job, index_from_point,
        job.stretch_first ? rotation * job.reflection : job.reflection * rotation);
  } else {
    const auto look = [&](int i) __attribute__((always_inline)) {
      const Float3 at = index_from_point * job.value_points[i].at;
      const bool inside = covers(job.moving.size, at) && (!Masked || admits(job.mask, at));
      return Overlapped{fetch(index_from_point, job.value_points, i), inside ? 1.F : 0.F};
    };
    Overlapped result;
    if constexpr (Score == DirectScore::ncc) {
      result = direct_ncc(job, look);
    } else if constexpr (Score == DirectScore::cr) {
      result = direct_cr(job, look);
    } else {
      result = direct_nmi(job, look);
    }
    return result.score * clamp_to(result.count / job.least_overlap, 0.F, 1.F);
  }
}

/// Calls `body.template operator()<Score, Masked>()` for the job.
template <class Body>
void with_direct_score(const DirectJob& job, const Body& body) {
  const auto with_mask = [&]<DirectScore Score>() {
    if (job.mask.volume.data != nullptr) {
      body.template operator()<Score, true>();
    } else {
      body.template operator()<Score, false>();
    }
  };
  switch (job.score) {
    case DirectScore::orientation:  // Masks are already in the features.
      return body.template operator()<DirectScore::orientation, false>();
    case DirectScore::ncc:
      return with_mask.template operator()<DirectScore::ncc>();
    case DirectScore::cr:
      return with_mask.template operator()<DirectScore::cr>();
    case DirectScore::nmi:
      return with_mask.template operator()<DirectScore::nmi>();
  }
}

}  // namespace ninefold
