// The direct grid's inner loop, and the choice of instruction set. Highway compiles this file once
// for each.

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

ProductLoops product_loops();                                         // In product.cpp.
FilterLoops filter_loops();                                           // In filter.cpp.
StencilLoops stencil_loops();                                         // In stencils.cpp.
BlockLoops block_loops();                                             // In blocks.cpp.
FeatureLoops feature_loops();                                         // In features.cpp.
PatchLoops patch_loops();                                             // In patches.cpp.
int sift(const Sieve& sieve, Sieve::Passed& passed);                  // In sieve.cpp.
bool narrow_to(int width, std::span<const float> values, void* out);  // In narrowing.cpp.
void sweep(const SweepJob& job, Range rows);                          // In sweeps.cpp.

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

Simd loops() {
  return {.name = hwy::TargetName(HWY_TARGET),
          .product = product_loops(),
          .filter = filter_loops(),
          .stencils = stencil_loops(),
          .blocks = block_loops(),
          .sweep = sweep,
          .direct = direct,
          .features = feature_loops(),
          .patches = patch_loops(),
          .sift = sift,
          .narrow = narrow_to};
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

Narrow best_narrow() { return best_simd().narrow; }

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
