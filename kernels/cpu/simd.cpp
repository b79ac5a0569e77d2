// The scores' inner loops, and the choice of instruction set. Highway compiles this file once for
// each.

#include "kernels/cpu/simd.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ninefold::cpu::HWY_NAMESPACE {

ProductLoops product_loops();                 // In product.cpp.
FilterLoops filter_loops();                   // In filter.cpp.
StencilLoops stencil_loops();                 // In stencils.cpp.
BlockLoops block_loops();                     // In blocks.cpp.
void sweep(const SweepJob& job, Range rows);  // In sweeps.cpp.

namespace {

/// Samples a run of points at a time, as a patch is sampled.
struct RunFetch {
  VolumeView volume;
  std::int64_t count;
  PatchValues seen;

  float operator()(const Affine3f& index_from_point, const ValuePoint* points, int i) {
    if (i % kPatchPoints == 0) {
      sample(index_from_point, points + i,
             static_cast<int>(std::min<std::int64_t>(count - i, kPatchPoints)));
    }
    return seen[i % kPatchPoints];
  }

  HWY_NOINLINE void sample(const Affine3f& index_from_point, const ValuePoint* points, int length) {
    PatchVectors run{};
    for (int i = 0; i < length; ++i) {
      run.set(i, points[i].at);
    }
    PatchSamples samples;  // NOLINT(*-member-init): filled next.
    sample_patch(volume, index_from_point, run, samples);
    seen = samples.values;
  }
};

template <DirectScore Score, bool Masked>
void direct_as(const DirectJob& job, Range candidates) {
  RunFetch fetch{.volume = job.moving, .count = job.sample_count, .seen = {}};
  for (std::int64_t i = candidates.begin; i < candidates.end; ++i) {
    job.fitness[i] = direct_score<Score, Masked>(job, job.first + i, fetch);
  }
}

void direct(const DirectJob& job, Range candidates) {
  with_direct_score(
      job, [&]<DirectScore Score, bool Masked>() { direct_as<Score, Masked>(job, candidates); });
}

template <class Job>
void each(const Job& job, Range items) {
  for (std::int64_t i = items.begin; i < items.end; ++i) {
    job(i);
  }
}

template <class Job>
Job::Sums sum(const Job& job, const typename Job::Pose& pose, Range items) {
  typename Job::Accumulator accumulator;
  for (std::int64_t i = items.begin; i < items.end; ++i) {
    accumulator.add(job, pose, i);
  }
  return accumulator.sums();
}

/// In short loops over a batch of points. In one, each point would wait on a long chain of results.
OrientationJob::Sums orientation(const OrientationJob& job, const OrientationJob::Pose& pose,
                                 Range items) {
  constexpr int kBatch = 128;
  constexpr int kAhead = 8;
  const FeatureView other = job.other;
  const Affine3f index_from_point = pose.index_from_point;
  const std::int64_t plane = std::int64_t{other.size.x} * other.size.y;
  const std::array<std::int64_t, 4> lines{0, other.size.x, plane, plane + other.size.x};
  OrientationJob::Accumulator accumulator;
  // NOLINTBEGIN(*-member-init): each array is filled before it is read.
  std::array<std::array<float, kBatch>, 3> places;
  std::array<std::array<float, kBatch>, 3> fractions;
  std::array<std::int32_t, kBatch + kAhead> firsts;
  std::array<float, kBatch> weights;
  std::array<OrientationJob::Terms, kBatch> terms;
  // NOLINTEND(*-member-init)
  for (std::int64_t begin = items.begin; begin < items.end; begin += kBatch) {
    const FeaturePoint* points = job.points + begin;
    const auto count = static_cast<int>(std::min<std::int64_t>(kBatch, items.end - begin));
    for (int i = 0; i < count; ++i) {
      places[0][i] = points[i].at.x;
      places[1][i] = points[i].at.y;
      places[2][i] = points[i].at.z;
    }
    for (int i = 0; i < count; ++i) {
      const Float3 point{places[0][i], places[1][i], places[2][i]};
      const Float3 at = index_from_point * point;
      weights[i] = (is_within(other, at) ? 1.F : 0.F) * (pose.counts(point) ? 1.F : 0.F);
      const Float3 inside = weights[i] * at;
      const Int3 corner{static_cast<int>(inside.x), static_cast<int>(inside.y),
                        static_cast<int>(inside.z)};
      firsts[i] = (corner.z * other.size.y + corner.y) * other.size.x + corner.x;
      fractions[0][i] = inside.x - static_cast<float>(corner.x);
      fractions[1][i] = inside.y - static_cast<float>(corner.y);
      fractions[2][i] = inside.z - static_cast<float>(corner.z);
    }
    std::fill_n(&firsts[count], kAhead, 0);
    for (int i = -kAhead; i < count; ++i) {
      const Feature* ahead = other.data + firsts[i + kAhead];  // They outgrow the caches.
      for (const std::int64_t line : lines) {
        __builtin_prefetch(ahead + line);
        __builtin_prefetch(ahead + line + 1);
      }
      if (i >= 0) {
        const Cell cell{
            firsts[i], 1, other.size.x, plane, {fractions[0][i], fractions[1][i], fractions[2][i]}};
        terms[i] = weights[i] > 0 ? accumulator.add_products(pose, points[i], blend(other, cell))
                                  : OrientationJob::Terms{};
      }
    }
    for (int i = 0; i < count; ++i) {
      accumulator.add_terms(terms[i], {places[0][i], places[1][i], places[2][i]});
    }
  }
  return accumulator.sums();
}

void keep_samples(const PatchSet& set, const PatchPose& pose, Range patches, PatchSamples* out) {
  for (std::int64_t i = patches.begin; i < patches.end; ++i) {
    if (patch_weight(set, pose, set[i]) != 0) {
      samples_of(set, pose, i, out[i]);
    }
  }
}

void histogram(const PatchSet& set, const PatchPose& pose, Range patches, std::uint32_t* counts) {
  // A point's four shares are added as one vector, under its first cell, and spread out at the end.
  using Four [[gnu::vector_size(16)]] = std::uint32_t;
  // NOLINTNEXTLINE(*-avoid-c-arrays): std::array would lose the attribute.
  Four bundles[kHistogramCells]{};
  for (std::int64_t index = patches.begin; index < patches.end; ++index) {
    const Patch& patch = set[index];
    const float weight = patch_weight(set, pose, patch);
    if (weight == 0) {
      continue;
    }
    // NOLINTBEGIN(*-member-init): each is filled before it is read.
    PatchSamples scratch;
    std::array<int, kPatchPoints> cells;
    std::array<std::array<std::uint32_t, 4>, kPatchPoints> amounts;
    // NOLINTEND(*-member-init)
    const PatchSamples& seen = samples_of(set, pose, index, scratch);
    for (int i = 0; i < kPatchPoints; ++i) {
      const HistogramPlace place = histogram_place(patch.values[i], seen.values[i]);
      cells[i] = place.first_cell;
      const std::array<float, 4> shares = spline_weights(place.fraction);
      for (int j = 0; j < 4; ++j) {
        amounts[i][j] = count_of(weight, shares[j]);
      }
    }
    for (int i = 0; i < kPatchPoints; ++i) {
      bundles[cells[i]] += __builtin_bit_cast(Four, amounts[i]);
    }
  }
  for (int j = 0; j < 4; ++j) {
    for (int cell = 0; cell + j < kHistogramCells; ++cell) {
      counts[cell + j] += bundles[cell][j];
    }
  }
}

Simd loops() {
  return {.name = hwy::TargetName(HWY_TARGET),
          .product = product_loops(),
          .filter = filter_loops(),
          .stencils = stencil_loops(),
          .blocks = block_loops(),
          .sweep = sweep,
          .direct = direct,
          .scatter_features = each<ScatterFeaturesJob>,
          .sample_features = each<SampleFeaturesJob>,
          .cell_nodes = each<CellNodesJob>,
          .sample_patches = each<SamplePatchesJob>,
          .each_patch = each<EachPatchJob>,
          .cell_shifts = each<CellShiftJob>,
          .keep_samples = keep_samples,
          .orientation = orientation,
          .correlation = sum<CorrelationJob>,
          .histogram_slope = sum<HistogramSlopeJob>,
          .histogram = histogram};
}

}  // namespace
}  // namespace ninefold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ninefold::cpu {

HWY_EXPORT(loops);

Simd best_simd() {
  static const Simd best = supported_simd().front();
  return best;
}

std::vector<Simd> supported_simd() {
  std::vector<Simd> result;
  for (std::int64_t targets = usable_targets(); targets != 0; targets &= targets - 1) {
    hwy::ChosenTarget chosen;
    chosen.Update(targets);  // It takes the lowest bit.
    result.push_back(HWY_DISPATCH_TABLE(loops)[chosen.GetIndex()]());
  }
  return result;
}

}  // namespace ninefold::cpu
#endif
