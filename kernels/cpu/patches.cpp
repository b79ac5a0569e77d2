// The inner loops of the scores on patches. Highway compiles this file once for each instruction
// set.

#include <algorithm>

#include "kernels/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/patches.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ninefold::cpu::HWY_NAMESPACE {
namespace {

constexpr int kBatch = 8;
constexpr std::int64_t kListed = 256;  ///< Patches that are sorted out at a time.
using Batch = std::span<const SeenPatch>;

/// Samples `count` patches, to `out(i)`, and calls `done(i)` for each. A volume outgrows the
/// caches, and each pass would wait for the last one's stores, so several are under way at once.
template <class Map, class Out, class Done>
HWY_INLINE void sample_all(const VolumeView volume, const PatchVectors& offsets, int count,
                           const Map& index_from_offset, const Out& out, const Done& done) {
  constexpr int kUnderWay = 4;
  constexpr std::int64_t kCachedVoxels = 1 << 21;
  std::array<PatchSampler, kUnderWay> samplers;  // NOLINT(*-member-init)
  for (int i = 1 - kUnderWay; i < count; ++i) {
    const auto sampler = [&](int ahead) { return &samplers[(i + ahead) % unsigned{kUnderWay}]; };
    const auto has = [&](int ahead) { return i + ahead >= 0 && i + ahead < count; };
    if (has(2) && cell_count(volume.size) > kCachedVoxels) {
      sampler(2)->places().prefetch(volume.data, volume.size);
    }
    if (has(3)) {
      sampler(3)->place(volume.size, index_from_offset(i + 3), offsets);
    }
    if (has(1)) {
      sampler(1)->read(volume);
    }
    if (has(0)) {
      sampler(0)->blend(*out(i));
      done(i);
    }
  }
}

/// Calls `take(batch)` for the patches that count and scatter by at least this much. Their samples
/// go to `keep`, if it is given.
template <class Take>
HWY_INLINE void each_batch(const PatchSet& set, const PatchPose& pose, Range patches,
                           float least_scatter, PatchSamples* keep, const Take& take) {
  std::array<PatchSamples, kBatch> scratch;  // NOLINT(*-member-init): filled before it is read.
  std::array<SeenPatch, kListed> seen;
  std::array<PatchSamples*, kListed> outs{};
  for (std::int64_t begin = patches.begin; begin < patches.end; begin += kListed) {
    int count = 0;
    for (std::int64_t i = begin; i < std::min(begin + kListed, patches.end); ++i) {
      const float weight = set[i].scatter < least_scatter ? 0 : patch_weight(set, pose, set[i]);
      outs[count] = keep != nullptr ? keep + i : &scratch[count % kBatch];
      seen[count] = {&set[i], pose.kept != nullptr ? pose.kept + i : outs[count], weight};
      count += weight != 0 ? 1 : 0;
    }
    sample_all(
        set.other, set.offsets, pose.kept != nullptr ? 0 : count,
        [&](int i) { return pose.index_from_offset(seen[i].own->centre); },
        [&](int i) { return outs[i]; },
        [&](int i) {
          if (i % kBatch == kBatch - 1 || i == count - 1) {
            take(Batch(&seen[i - i % kBatch], i % kBatch + 1));
          }
        });
    for (int i = 0; pose.kept != nullptr && i < count; i += kBatch) {
      take(Batch(&seen[i], std::min(kBatch, count - i)));
    }
  }
}

HWY_NOINLINE void correlate(const CorrelationJob& job, Batch batch,
                            CorrelationJob::Accumulator& sums) {
  CorrelationJob::Accumulator own = sums;  // A copy, which stays in registers.
  // NOLINTBEGIN(*-member-init): each is filled before it is read.
  std::array<CorrelationJob::Moments, kBatch> moments;
  std::array<CorrelationJob::Line, kBatch> lines;
  // NOLINTEND(*-member-init)
  for (std::size_t i = 0; i < batch.size(); ++i) {
    moments[i] = CorrelationJob::Accumulator::moments_of(batch[i]);
  }
  for (std::size_t i = 0; i < batch.size(); ++i) {
    lines[i] = own.add_score(job, batch[i], moments[i]);
  }
  for (std::size_t i = 0; i < batch.size(); ++i) {
    own.add_pull(batch[i], lines[i]);
  }
  sums = own;
}

PatchSums correlation(const CorrelationJob& job, const PatchPose& pose, Range patches) {
  CorrelationJob::Accumulator sums;
  each_batch(job.set, pose, patches, job.noise(), nullptr,
             [&](Batch batch) { correlate(job, batch, sums); });
  return sums.sums();
}

HistogramSlopeJob::Sums histogram_slope(const HistogramSlopeJob& job,
                                        const HistogramSlopeJob::Pose& pose, Range patches) {
  HistogramSlopeJob::Accumulator sums;
  each_batch(job.correlation.set, pose.pose, patches, 0, nullptr, [&](Batch batch) {
    correlate(job.correlation, batch, sums.correlation);
    for (const SeenPatch& seen : batch) {
      sums.add_pull(pose, seen);
    }
  });
  return sums.sums();
}

PullMomentsJob::Sums pull_moments(const PullMomentsJob& job, const PatchPose& pose, Range patches) {
  PullMomentsJob::Accumulator sums;
  each_batch(job.correlation.set, pose, patches, job.correlation.noise(), nullptr,
             [&](Batch batch) {
               for (const SeenPatch& seen : batch) {
                 sums.add(job, seen);
               }
             });
  return sums.sums();
}

void histogram(const PatchSet& set, const PatchPose& pose, Range patches, PatchSamples* keep,
               std::uint64_t* counts) {
  // A point's four shares are added as one vector, under its first cell, and spread out at the end.
  using Four [[gnu::vector_size(16)]] = std::uint32_t;
  // NOLINTNEXTLINE(*-avoid-c-arrays): std::array would lose the attribute.
  Four bundles[kHistogramCells]{};
  each_batch(set, pose, patches, 0, keep, [&](Batch batch) {
    // NOLINTBEGIN(*-member-init): each is filled before it is read.
    std::array<std::array<int, kPatchPoints>, kBatch> cells;
    std::array<std::array<std::array<std::uint32_t, 4>, kPatchPoints>, kBatch> amounts;
    // NOLINTEND(*-member-init)
    for (std::size_t k = 0; k < batch.size(); ++k) {
      const auto [own, other, weight] = batch[k];
      for (int i = 0; i < kPatchPoints; ++i) {
        const HistogramPlace place = histogram_place(own->values[i], other->values[i]);
        cells[k][i] = place.first_cell;
        const std::array<float, 4> shares = spline_weights(place.fraction);
        for (int j = 0; j < 4; ++j) {
          amounts[k][i][j] = count_of(weight, shares[j]);
        }
      }
    }
    for (int i = 0; i < kPatchPoints; ++i) {  // A patch's own points often share a cell.
      for (std::size_t k = 0; k < batch.size(); ++k) {
        bundles[cells[k][i]] += __builtin_bit_cast(Four, amounts[k][i]);
      }
    }
  });
  for (int j = 0; j < 4; ++j) {
    for (int cell = 0; cell + j < kHistogramCells; ++cell) {
      counts[cell + j] += bundles[cell][j];
    }
  }
}

void sample(const SamplePatchesJob& job, Range places) {
  std::array<Patch*, kListed> used{};
  PatchSamples seen;  // NOLINT(*-member-init): filled before it is read.
  for (std::int64_t begin = places.begin; begin < places.end; begin += kListed) {
    int count = 0;
    for (std::int64_t i = begin; i < std::min(begin + kListed, places.end); ++i) {
      used[count] = job.out + i;
      count += job.place(i) ? 1 : 0;
    }
    sample_all(
        job.volume, job.offsets, count, [&](int i) { return job.index_from_offset(*used[i]); },
        [&](int) { return &seen; }, [&](int i) { SamplePatchesJob::fill(*used[i], seen); });
  }
}

void each(const EachPatchJob& job, Range patches) {
  std::fill(job.out + patches.begin, job.out + patches.end, PatchSums{});
  const PatchSet& set = job.job.set;
  each_batch(set, job.pose, patches, job.job.noise(), nullptr, [&](Batch batch) {
    for (const SeenPatch& seen : batch) {
      CorrelationJob::Accumulator one;
      one.add(job.job, seen);
      job.out[(seen.own - set.patches) / set.stride] = one.sums();
    }
  });
}

}  // namespace

PatchLoops patch_loops() {  // NOLINT(misc-use-internal-linkage): simd.cpp declares it.
  return {.sample = sample,
          .each = each,
          .correlation = correlation,
          .histogram_slope = histogram_slope,
          .pull_moments = pull_moments,
          .histogram = histogram};
}

}  // namespace ninefold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
