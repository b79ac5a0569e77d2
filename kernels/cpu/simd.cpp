// Highway compiles this file once for each instruction set. Its macros stay in this file.

#include "kernels/cpu/simd.h"

#include <algorithm>
#include <cmath>
#include <cstring>

// Scalable vectors cannot be array elements, and the other sets left out add nothing we use.
#define HWY_DISABLED_TARGETS                                                                   \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_RVV | \
   HWY_NEON_BF16)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ninefold::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Words = hn::ScalableTag<std::int32_t>;
using Shorts = hn::ScalableTag<std::int16_t>;

constexpr int kRows = PackedProduct::kRowsAtOnce;
constexpr std::int64_t kLanes = hn::MaxLanes(Words());
/// Vectors across a panel. The 6 x 2 or 6 x 4 sums leave registers for the operands.
constexpr int kVectors = HWY_REGISTERS >= 32 ? 4 : 2;
constexpr std::int64_t kPanelWidth = kVectors * kLanes;
using Tile = std::array<std::int32_t, kRows * kPanelWidth>;

void pack_row(const ProductJob& job, const PackedProduct& packed, std::int64_t row,
              std::int16_t* out) {
  const FeatureView probe = job.probe;
  const Affine3f index_from_sample = job.index_from_sample(row);
  const FeatureTurn turn = job.rotation_of(row).turn;
  std::int16_t* fifth = out + packed.place(0, 4);
  std::int16_t* energy = out + packed.place(0, kEnergy);
  // Adding 1.5 x 2^23 leaves the rounded value in a float's low bits.
  constexpr float kRounder = 12582912;
  using Integers [[gnu::vector_size(32)]] = std::int32_t;
  using Narrowed [[gnu::vector_size(16)]] = std::int16_t;
  for (std::int64_t i = 0; i < job.sample_count; ++i) {
    const Channels q = turned(turn, feature_at(probe, index_from_sample * job.samples[i]));
    const auto rounded = __builtin_convertvector(
        __builtin_bit_cast(Integers, packed.scale * q + kRounder), Narrowed);
    std::memcpy(out + 4 * i, &rounded, 4 * sizeof(std::int16_t));
    fifth[i] = rounded[4];
    energy[i] = rounded[kEnergy];
  }
}

/// tile = rows x panel, over the entries in `range`.
HWY_NOINLINE void multiply(const std::int16_t* rows, std::int64_t length, const std::int16_t* panel,
                           Range range, Tile& tile) {
  hn::Vec<Words> sums[kRows][kVectors];  // NOLINT(*-avoid-c-arrays)
  for (auto& row : sums) {
    std::ranges::fill(row, hn::Zero(Words()));
  }
  for (std::int64_t k = range.begin; k < range.end; k += 2) {
    hn::Vec<Shorts> columns[kVectors];  // NOLINT(*-avoid-c-arrays)
    for (int v = 0; v < kVectors; ++v) {
      columns[v] = hn::Load(Shorts(), panel + k * kPanelWidth + 2 * kLanes * v);
    }
    for (int r = 0; r < kRows; ++r) {
      std::int32_t pair = 0;
      std::memcpy(&pair, rows + r * length + k, sizeof pair);
      const auto spread = hn::BitCast(Shorts(), hn::Set(Words(), pair));
      for (int v = 0; v < kVectors; ++v) {
#if HWY_ARCH_X86  // One instruction with VNNI, and the second sum is never touched.
        auto unused = hn::Zero(Words());
        sums[r][v] = hn::ReorderWidenMulAccumulate(Words(), spread, columns[v], sums[r][v], unused);
#else
        sums[r][v] = hn::Add(sums[r][v], hn::WidenMulPairwiseAdd(Words(), spread, columns[v]));
#endif
      }
    }
  }
  for (int r = 0; r < kRows; ++r) {
    for (int v = 0; v < kVectors; ++v) {
      hn::StoreU(sums[r][v], Words(), &tile[r * kPanelWidth + v * kLanes]);
    }
  }
}

void product(const ProductJob& job, const PackedProduct& packed, Range rows,
             std::int16_t* scratch) {
  const std::int64_t length = packed.length();
  const std::int64_t split = packed.place(0, kEnergy);
  const float unit = 1 / (packed.scale * packed.scale);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    pack_row(job, packed, row, scratch + (row - rows.begin) * length);
  }
  Tile agreement{};
  Tile energy{};
  for (std::int64_t column = 0; column < job.column_count; column += kPanelWidth) {
    const std::int16_t* panel = packed.panels + column * length;
    const std::int64_t width = std::min(kPanelWidth, job.column_count - column);
    for (std::int64_t row = rows.begin; row < rows.end; row += kRows) {
      const std::int16_t* group = scratch + (row - rows.begin) * length;
      multiply(group, length, panel, {0, split}, agreement);
      multiply(group, length, panel, {split, length}, energy);
      for (std::int64_t r = 0; r < std::min<std::int64_t>(kRows, rows.end - row); ++r) {
        float* out = job.fitness + (row + r) * job.column_count + column;
        for (std::int64_t c = 0; c < width; ++c) {
          out[c] = unit * static_cast<float>(agreement[r * kPanelWidth + c]) /
                   std::sqrt(kEnergyFloor + unit * static_cast<float>(energy[r * kPanelWidth + c]));
        }
      }
    }
  }
}

template <DirectScore Score, bool Masked>
void direct_as(const DirectJob& job, Range candidates) {
  const TrilinearFetch fetch{job.moving};
  for (std::int64_t i = candidates.begin; i < candidates.end; ++i) {
    job.fitness[i] = direct_score<Score, Masked>(job, job.first + i, fetch);
  }
}

void direct(const DirectJob& job, Range candidates) {
  with_direct_score(
      job, [&]<DirectScore Score, bool Masked>() { direct_as<Score, Masked>(job, candidates); });
}

/// One output line: a weighted sum of input lines. `Count` vectors at a time hide the adds'
/// latency.
template <int Count, class Tag>
HWY_INLINE std::int64_t filter_run(Tag tag, const FilterJob& job, std::span<const float> weights,
                                   const float* in, float* out, std::int64_t at) {
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(tag));
  const auto low = hn::Set(tag, job.window.low);
  const auto high = hn::Set(tag, job.window.high);
  const auto origin = hn::Set(tag, job.window.origin);
  for (; at + Count * lanes <= job.run; at += Count * lanes) {
    hn::Vec<Tag> sums[Count];  // NOLINT(*-avoid-c-arrays)
    std::ranges::fill(sums, hn::Zero(tag));
    const float* line = in + at;
    for (const float weight : weights) {
      for (int v = 0; v < Count; ++v) {
        const auto value = hn::LoadU(tag, line + v * lanes);
        const auto clamped = hn::Min(hn::MaxNumber(value, low), high);
        sums[v] = hn::MulAdd(hn::Set(tag, weight), hn::Sub(clamped, origin), sums[v]);
      }
      line += job.in_step;
    }
    for (int v = 0; v < Count; ++v) {
      hn::StoreU(hn::Mul(sums[v], hn::Set(tag, job.window.gain)), tag, out + at + v * lanes);
    }
  }
  return at;
}

void filter(const FilterJob& job, const Taps& taps, Range lines) {
  const std::int64_t count = taps.count();
  const auto weights = [&](std::int64_t i) {
    return std::span(taps.weights).subspan(i * taps.width, taps.width);
  };
  if (job.is_along_rows()) {
    std::vector<float> row(taps.first.back() + taps.width);
    for (std::int64_t block = lines.begin; block < lines.end; ++block) {
      for (std::int64_t i = 0; i < std::ssize(row); ++i) {
        row[i] = windowed(job.in[block * job.in_block + i], job.window);
      }
      for (std::int64_t i = 0; i < count; ++i) {
        const float* from = &row[taps.first[i]];
        float sum = 0;
        for (const float weight : weights(i)) {
          sum += weight * *from++;
        }
        job.out[block * job.out_block + i] = sum;
      }
    }
    return;
  }
  for (std::int64_t line = lines.begin; line < lines.end; ++line) {
    const std::int64_t block = line / count;
    const std::int64_t i = line - block * count;
    const float* in = job.in + block * job.in_block + taps.first[i] * job.in_step;
    float* out = job.out + block * job.out_block + i * job.out_step;
    std::int64_t at = filter_run<4>(Floats(), job, weights(i), in, out, 0);
    at = filter_run<1>(hn::CappedTag<float, kFeatureFloats>(), job, weights(i), in, out, at);
    filter_run<1>(hn::CappedTag<float, 1>(), job, weights(i), in, out, at);
  }
}

void convolve(const ConvolveJob& job, Range rows) {
  const Int3 size = job.in.size;
  const Int3 span = job.stencil.size;
  std::vector<float> padded(size.x + span.x - 1);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const Int3 start = cell_at(row * size.x, size);
    float* HWY_RESTRICT out = job.out + row * size.x;
    std::fill_n(out, size.x, 0.F);
    for (int line = 0; line < span.y * span.z; ++line) {
      const Int3 from =
          start + Int3{-span.x / 2, span.y / 2 - line % span.y, span.z / 2 - line / span.y};
      for (int x = 0; x < std::ssize(padded); ++x) {
        padded[x] = clamped_voxel(job.in, from + Int3{x, 0, 0});
      }
      for (int k = 0; k < span.x; ++k) {
        const float weight = job.stencil.data[line * span.x + k];
        for (int x = 0; x < size.x; ++x) {
          out[x] += weight * padded[x + span.x - 1 - k];
        }
      }
    }
  }
}

template <Sampler Kind>
void resample_as(const ResampleJob job, Range rows) {
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    float* out = job.out + row * job.size.x;
    for (Int3 cell = cell_at(row * job.size.x, job.size); cell.x < job.size.x; ++cell.x) {
      out[cell.x] = resampled<Kind>(job, cell);
    }
  }
}

void resample(const ResampleJob& job, Range rows) {
  with_sampler(job.sampler, [&]<Sampler Kind>() { resample_as<Kind>(job, rows); });
}

void orient(const OrientJob& shared, Range rows) {
  const OrientJob job = shared;  // A copy, which the stores cannot alias.
  const Int3 size = job.image.size;
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    for (Int3 cell = cell_at(row * size.x, size); cell.x < size.x; ++cell.x) {
      job(cell);
    }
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

void histogram(const PatchSet& set, const PatchPose& pose, Range patches, std::uint32_t* counts) {
  for (std::int64_t i = patches.begin; i < patches.end; ++i) {
    count_patch(set, pose, i, [&](int cell, std::uint32_t amount) { counts[cell] += amount; });
  }
}

Simd loops() {
  return {.name = hwy::TargetName(HWY_TARGET),
          .panel_width = kPanelWidth,
          .product = product,
          .direct = direct,
          .filter = filter,
          .convolve = convolve,
          .resample = resample,
          .orient = orient,
          .orientation = sum<OrientationJob>,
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

Simd best_simd() { return HWY_DYNAMIC_DISPATCH(loops)(); }

std::vector<Simd> supported_simd() {
  std::vector<Simd> result;
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::ChosenTarget chosen;
    chosen.Update(target);
    result.push_back(HWY_DISPATCH_TABLE(loops)[chosen.GetIndex()]());
  }
  return result;
}

}  // namespace ninefold::cpu
#endif
