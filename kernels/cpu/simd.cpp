// Highway compiles this file once for each instruction set. Its macros stay in this file.

#include "kernels/cpu/simd.h"

#include <algorithm>
#include <cmath>
#include <cstring>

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
// NOLINTBEGIN(*-avoid-c-arrays): a template argument would lose the vectors' attributes.
template <class Tag>
using TileSums = hn::Vec<Tag>[kRows][kVectors];

void pack_row(const ProductJob& job, const PackedProduct& packed, std::int64_t row,
              std::uint32_t* out) {
  constexpr int kBatch = 64;
  const FeatureView probe = job.probe;
  const Affine3f index_from_sample = job.index_from_sample(row);
  const FeatureTurn turn = job.rotation_of(row).turn;
  const std::int64_t plane = std::int64_t{probe.size.x} * probe.size.y;
  std::uint32_t* energies = out + packed.channel_words();
  for (std::int64_t begin = 0; begin < job.sample_count; begin += kBatch) {
    // Places first, in a loop that vectorises. Points outside read voxel 0, which is zero.
    const int count = static_cast<int>(std::min<std::int64_t>(kBatch, job.sample_count - begin));
    std::array<std::int32_t, kBatch> first{};
    std::array<std::array<float, kBatch>, 3> fraction{};
    for (int i = 0; i < count; ++i) {
      const Float3 point = index_from_sample * job.samples[begin + i];
      const Float3 at = (is_within(probe, point) ? 1.F : 0.F) * point;
      const Int3 corner{static_cast<int>(at.x), static_cast<int>(at.y), static_cast<int>(at.z)};
      first[i] = (corner.z * probe.size.y + corner.y) * probe.size.x + corner.x;
      fraction[0][i] = at.x - static_cast<float>(corner.x);
      fraction[1][i] = at.y - static_cast<float>(corner.y);
      fraction[2][i] = at.z - static_cast<float>(corner.z);
    }
    for (int i = 0; i < count; i += 4, out += kChannels, energies += 2) {
      Channels four[4];
      for (int k = 0; k < 4; ++k) {
        const Cell cell{first[i + k],
                        1,
                        probe.size.x,
                        plane,
                        {fraction[0][i + k], fraction[1][i + k], fraction[2][i + k]}};
        four[k] = turned(turn, blend(probe, cell).value);
      }
      packed.pack_group(four, PackedProduct::kRowOffset, out, energies, 1);
    }
  }
}

/// Adds `step(row word, column words, sums)` over a range of words.
template <class Sums, class Step>
HWY_INLINE void multiply(const std::uint32_t* rows, std::int64_t length, const std::uint32_t* panel,
                         Range words, Sums& sums, const Step& step) {
  for (std::int64_t k = words.begin; k < words.end; ++k) {
    hn::Vec<Words> columns[kVectors];
    for (int v = 0; v < kVectors; ++v) {
      columns[v] = hn::BitCast(
          Words(), hn::Load(hn::RebindToUnsigned<Words>(), panel + k * kPanelWidth + v * kLanes));
    }
    for (int r = 0; r < kRows; ++r) {
      const auto spread = hn::Set(Words(), static_cast<std::int32_t>(rows[r * length + k]));
      for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = step(spread, columns[v], sums[r][v]);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
        // Left alone, GCC starts every product first and spills the sums, at a third of the speed.
        asm volatile("" : "+v"(sums[r][v].raw));  // NOLINT(hicpp-no-assembler)
#endif
      }
    }
  }
}

template <class Sums, class Visit>
HWY_INLINE void each_sum(Sums& sums, Tile& tile, const Visit& visit) {
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) {
    visit(sums[i / kVectors][i % kVectors], i % kVectors, &tile[i * kLanes]);
  }
}

/// `starts` are the panel's rows of `PackedProduct::starts`.
HWY_NOINLINE void multiply_channels(const PackedProduct& packed, const std::uint32_t* rows,
                                    const std::uint32_t* panel, const std::int32_t* starts,
                                    Tile& tile) {
  const auto bytes = [](auto words) { return hn::BitCast(hn::ScalableTag<std::uint8_t>(), words); };
  const auto chars = [](auto words) { return hn::BitCast(hn::ScalableTag<std::int8_t>(), words); };
  const auto start = [&](auto& sum, int v, std::int32_t*) {
    sum = hn::BitCast(hn::DFromV<std::decay_t<decltype(sum)>>(),
                      hn::LoadU(Words(), starts + v * kLanes));
  };
  const std::int64_t length = packed.length();
  const std::int64_t end = packed.channel_words();
#if HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3_DL  // No VNNI: 16-bit sums, widened block by block.
  TileSums<Shorts> sums;
  tile.fill(0);
  for (std::int64_t k = 0; k < end; k += PackedProduct::kBlockWords) {
    starts += kPanelWidth;
    each_sum(sums, tile, start);
    multiply(rows, length, panel, {k, std::min(k + PackedProduct::kBlockWords, end)}, sums,
             [&](auto row, auto column, auto sum) {
               const auto pairs = hn::SatWidenMulPairwiseAdd(Shorts(), bytes(row), chars(column));
               return hn::Add(pairs, sum);
             });
    each_sum(sums, tile, [&](auto& sum, int, std::int32_t* out) {
      const auto wide = hn::WidenMulPairwiseAdd(Words(), sum, hn::Set(Shorts(), 1));
      hn::StoreU(hn::Add(wide, hn::LoadU(Words(), out)), Words(), out);
    });
  }
#else
  TileSums<Words> sums;
  each_sum(sums, tile, start);
  multiply(rows, length, panel, {0, end}, sums, [&](auto row, auto column, auto sum) {
    return hn::SumOfMulQuadAccumulate(Words(), bytes(row), chars(column), sum);
  });
  each_sum(sums, tile, [](auto& sum, int, std::int32_t* out) { hn::StoreU(sum, Words(), out); });
#endif
}

HWY_NOINLINE void multiply_energies(const PackedProduct& packed, const std::uint32_t* rows,
                                    const std::uint32_t* panel, Tile& tile) {
  TileSums<Words> sums;
  each_sum(sums, tile, [](auto& sum, int, std::int32_t*) { sum = hn::Zero(Words()); });
  multiply(rows, packed.length(), panel, {packed.channel_words(), packed.length()}, sums,
           [](auto row, auto column, auto sum) {
             return hn::Add(sum, hn::WidenMulPairwiseAdd(Words(), hn::BitCast(Shorts(), row),
                                                         hn::BitCast(Shorts(), column)));
           });
  each_sum(sums, tile, [](auto& sum, int, std::int32_t* out) { hn::StoreU(sum, Words(), out); });
}
// NOLINTEND(*-avoid-c-arrays)

void product(const ProductJob& job, const PackedProduct& packed, Range rows,
             std::uint32_t* scratch) {
  constexpr float kUnit = 1 / (PackedProduct::kChannelScale * PackedProduct::kChannelScale);
  const float energy_unit = 1 / (packed.energy_scale * packed.energy_scale);
  const std::int64_t length = packed.length();
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    pack_row(job, packed, row, scratch + (row - rows.begin) * length);
  }
  Tile agreement{};
  Tile energy{};
  for (std::int64_t column = 0; column < job.column_count; column += kPanelWidth) {
    const std::uint32_t* panel = packed.panels + column * length;
    const std::int32_t* starts = packed.starts + column * packed.start_count();
    const std::int64_t width = std::min(kPanelWidth, job.column_count - column);
    for (std::int64_t row = rows.begin; row < rows.end; row += kRows) {
      const std::uint32_t* group = scratch + (row - rows.begin) * length;
      multiply_channels(packed, group, panel, starts, agreement);
      multiply_energies(packed, group, panel, energy);
      for (std::int64_t r = 0; r < std::min<std::int64_t>(kRows, rows.end - row); ++r) {
        float* out = job.fitness + (row + r) * job.column_count + column;
        for (std::int64_t c = 0; c < width; ++c) {
          const std::int64_t i = r * kPanelWidth + c;
          out[c] = kUnit * static_cast<float>(agreement[i]) /
                   std::sqrt(kEnergyFloor + energy_unit * static_cast<float>(energy[i]));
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

/// Eight rows go side by side, one to a lane, so that every tap is a whole vector.
void filter_rows(const FilterJob& job, const Taps& taps, Range rows) {
  std::vector<Feature> lines(taps.first.back() + taps.width);
  const Window window = job.window;
  for (std::int64_t row = rows.begin; row < rows.end; row += kFeatureFloats) {
    const std::int64_t lanes = std::min<std::int64_t>(kFeatureFloats, rows.end - row);
    for (std::int64_t lane = 0; lane < lanes; ++lane) {
      const float* in = job.in + (row + lane) * job.in_block;
      for (std::int64_t i = 0; i < std::ssize(lines); ++i) {
        lines[i].v[lane] = windowed(in[i], window);
      }
    }
    const float* weight = taps.weights.data();
    for (int i = 0; i < taps.count(); ++i) {
      Channels sum{};
      for (int k = 0; k < taps.width; ++k) {
        sum += *weight++ * channels_of(lines[taps.first[i] + k]);
      }
      const Feature sums = feature_of(sum);
      for (std::int64_t lane = 0; lane < lanes; ++lane) {
        job.out[(row + lane) * job.out_block + i] = sums.v[lane];
      }
    }
  }
}

void filter(const FilterJob& job, const Taps& taps, Range lines) {
  const std::int64_t count = taps.count();
  const auto weights = [&](std::int64_t i) {
    return std::span(taps.weights).subspan(i * taps.width, taps.width);
  };
  if (job.is_along_rows()) {
    filter_rows(job, taps, lines);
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

void sample_patches(const SamplePatchesJob& job, Range patches) {
  for (std::int64_t i = patches.begin; i < patches.end; ++i) {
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
          .sample_patches = sample_patches,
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
