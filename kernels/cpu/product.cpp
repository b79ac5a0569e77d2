// The grid's inner loops. Highway compiles this file once for each instruction set.

#include "kernels/cpu/feature_run.h"
#include "kernels/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ninefold::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Words = hn::ScalableTag<std::int32_t>;
using Shorts = hn::ScalableTag<std::int16_t>;

constexpr int kRows = PackedProduct::kRowsAtOnce;
constexpr std::int64_t kLanes = hn::MaxLanes(Words());
/// Whether one instruction adds four products of bytes to a word, as VNNI's and Arm's SDOT do.
constexpr bool kHasDotProduct =
    HWY_ARCH_X86 ? HWY_TARGET <= HWY_AVX3_DL : HWY_TARGET == HWY_NEON_BF16;
/// Vectors across a panel. The 6 x 2 or 6 x 4 sums leave registers for the operands, of which plain
/// NEON needs twice as many.
constexpr int kVectors = HWY_REGISTERS >= 32 && (HWY_ARCH_X86 || kHasDotProduct) ? 4 : 2;
constexpr std::int64_t kPanelWidth = kVectors * kLanes;
constexpr std::int64_t kLineFloats = 16;
using Tile = std::array<std::int32_t, kRows * kPanelWidth>;
// NOLINTBEGIN(*-avoid-c-arrays): a template argument would lose the vectors' attributes.
template <class Tag>
using TileSums = hn::Vec<Tag>[kRows][kVectors];

/// A row's features at the samples, in the lattice's axes.
void sample_row(const ProductJob& job, const PackedProduct& packed, std::int64_t row,
                Feature* out) {
  constexpr int kRun = FeatureRun::kLength;
  FeatureRun run(job.probe);
  const Affine3f index_from_sample = job.index_from_sample(row);
  FeatureTurn turn = job.rotation_of(row).turn;
  for (Feature& column : turn) {
    column = feature_of(turned(packed.lattice_from_other, column.v));
  }
  const std::int64_t total = std::ssize(packed.samples);
  for (std::int64_t begin = 0; begin < total; begin += kRun) {
    const int count = static_cast<int>(std::min<std::int64_t>(kRun, total - begin));
    for (int i = 0; i < count; ++i) {
      run.set(i, index_from_sample * packed.samples[begin + i].at);
    }
    for (int i = 0; i < count; ++i) {
      store(turned(turn, run[i].value), out[begin + i]);
    }
  }
}

/// Fills in the starts of one part of a panel, from its words.
void cancel_offset(const PackedProduct& packed, const std::uint32_t* words, std::int32_t* starts) {
  constexpr std::int64_t kBlockWords = PackedProduct::kBlockGroups * kChannels;
  std::fill_n(starts, kPanelWidth, 0);
  for (std::int64_t block = 0; block + 1 < packed.start_count(); ++block) {
    std::array<std::array<std::int32_t, kPanelWidth>, 2> halves{};
    const std::int64_t end = std::min((block + 1) * kBlockWords, packed.channel_words());
    for (std::int64_t k = block * kBlockWords; k < end; ++k) {
      for (unsigned byte = 0; byte < 4; ++byte) {
        for (int lane = 0; lane < kPanelWidth; ++lane) {
          halves[byte / 2][lane] -=
              int{PackedProduct::kRowOffset} *
              static_cast<std::int8_t>(words[k * kPanelWidth + lane] >> (8 * byte));
        }
      }
    }
    for (int lane = 0; lane < kPanelWidth; ++lane) {  // These wrap in 16 bits, as the sums do.
      starts[(block + 1) * kPanelWidth + lane] =
          static_cast<std::int32_t>(static_cast<std::uint16_t>(halves[0][lane]) |
                                    static_cast<std::uint32_t>(halves[1][lane]) << 16U);
      starts[lane] += halves[0][lane] + halves[1][lane];
    }
  }
}

void pack_panel(const ProductJob& job, const PackedProduct& packed, std::int64_t panel) {
  std::vector<Feature> values(packed.samples.size());
  const FeatureTurn turn = packed.lattice_from_other;
  const auto first = [&](int part) { return (panel * packed.parts + part) * kPanelWidth; };
  for (std::int64_t lane = 0; lane < kPanelWidth; ++lane) {
    const std::int64_t column = std::min(panel * kPanelWidth + lane, job.column_count - 1);
    const Feature* lattice = job.lattice + job.column_offsets[column];
    for (std::size_t i = 0; i < values.size(); ++i) {
      const OrbitSample& sample = packed.samples[i];
      store(sample.weight * turned(turn, lattice[sample.offset].v), values[i]);
    }
    packed.fold(values.data());
    for (int part = 0; part < packed.parts; ++part) {
      const auto [channel, energy] = packed.pack(
          &values[part], 0, packed.panels + first(part) * packed.length() + lane, kPanelWidth);
      packed.units[2 * first(part) + lane] = channel;
      packed.units[2 * first(part) + kPanelWidth + lane] = energy;
    }
  }
  for (int part = 0; part < packed.parts; ++part) {
    cancel_offset(packed, packed.panels + first(part) * packed.length(),
                  packed.starts + first(part) * packed.start_count());
  }
}

/// Adds `step(row word, column words, sums)` over `count` runs of `Run` words.
template <int Run, class Sums, class Step>
HWY_INLINE void multiply(const std::uint32_t* rows, const std::uint32_t* panel, std::int64_t count,
                         Sums& sums, const Step& step) {
  for (const std::uint32_t* end = rows + count * Run * kRows; rows != end;) {
#pragma GCC unroll 5
    for (int k = 0; k < Run; ++k, rows += kRows, panel += kPanelWidth) {
      hn::Vec<Words> columns[kVectors];
      for (int v = 0; v < kVectors; ++v) {
        columns[v] =
            hn::BitCast(Words(), hn::Load(hn::RebindToUnsigned<Words>(), panel + v * kLanes));
      }
      for (int r = 0; r < kRows; ++r) {
        const auto spread = hn::Set(Words(), static_cast<std::int32_t>(rows[r]));
        for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = step(spread, columns[v], sums[r][v]);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
          // Left alone, GCC starts every product first and spills the sums, at a third of the
          // speed.
          asm volatile("" : "+v"(sums[r][v].raw));  // NOLINT(hicpp-no-assembler)
#endif
        }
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

/// A row's bytes are 1 to 127, so they can have either sign. x86 multiplies unsigned bytes by
/// signed ones, and Arm signed by signed.
using RowBytes = hn::ScalableTag<std::conditional_t<HWY_ARCH_X86, std::uint8_t, std::int8_t>>;
using ColumnBytes = hn::ScalableTag<std::int8_t>;

/// Adds the products of each two neighbouring bytes to a 16-bit sum.
HWY_INLINE hn::Vec<Shorts> add_pairs(hn::Vec<RowBytes> row, hn::Vec<ColumnBytes> column,
                                     hn::Vec<Shorts> sum) {
#if HWY_ARCH_X86
  return hn::Add(hn::SatWidenMulPairwiseAdd(Shorts(), row, column), sum);
#else
  sum = hn::MulAdd(hn::PromoteEvenTo(Shorts(), row), hn::PromoteEvenTo(Shorts(), column), sum);
  return hn::MulAdd(hn::PromoteOddTo(Shorts(), row), hn::PromoteOddTo(Shorts(), column), sum);
#endif
}

/// `starts` are the part's rows of `PackedProduct::starts`.
HWY_NOINLINE void multiply_channels(const std::uint32_t* rows, const std::uint32_t* panel,
                                    std::int64_t groups, const std::int32_t* starts, Tile& tile) {
  const auto bytes = [](auto words) { return hn::BitCast(RowBytes(), words); };
  const auto chars = [](auto words) { return hn::BitCast(ColumnBytes(), words); };
  const auto start = [&](auto& sum, int v, std::int32_t*) {
    sum = hn::BitCast(hn::DFromV<std::decay_t<decltype(sum)>>(),
                      hn::LoadU(Words(), starts + v * kLanes));
  };
  if constexpr (kHasDotProduct) {
    TileSums<Words> sums;
    each_sum(sums, tile, start);
    multiply<kChannels>(rows, panel, groups, sums, [&](auto row, auto column, auto sum) {
      return hn::SumOfMulQuadAccumulate(Words(), bytes(row), chars(column), sum);
    });
    each_sum(sums, tile, [](auto& sum, int, std::int32_t* out) { hn::StoreU(sum, Words(), out); });
  } else {  // 16-bit sums, widened block by block.
    TileSums<Shorts> sums;
    tile.fill(0);
    for (std::int64_t group = 0; group < groups; group += PackedProduct::kBlockGroups) {
      starts += kPanelWidth;
      each_sum(sums, tile, start);
      multiply<kChannels>(rows + group * kChannels * kRows, panel + group * kChannels * kPanelWidth,
                          std::min(PackedProduct::kBlockGroups, groups - group), sums,
                          [&](auto row, auto column, auto sum) {
                            return add_pairs(bytes(row), chars(column), sum);
                          });
      each_sum(sums, tile, [&](auto& sum, int, std::int32_t* out) {
        const auto wide = hn::WidenMulPairwiseAdd(Words(), sum, hn::Set(Shorts(), 1));
        hn::StoreU(hn::Add(wide, hn::LoadU(Words(), out)), Words(), out);
      });
    }
  }
}

HWY_NOINLINE void multiply_energies(const std::uint32_t* rows, const std::uint32_t* panel,
                                    std::int64_t groups, Tile& tile) {
  TileSums<Words> sums;
  each_sum(sums, tile, [](auto& sum, int, std::int32_t*) { sum = hn::Zero(Words()); });
  multiply<2>(rows, panel, groups, sums, [](auto row, auto column, auto sum) {
    return hn::Add(sum, hn::WidenMulPairwiseAdd(Words(), hn::BitCast(Shorts(), row),
                                                hn::BitCast(Shorts(), column)));
  });
  each_sum(sums, tile, [](auto& sum, int, std::int32_t* out) { hn::StoreU(sum, Words(), out); });
}

/// Takes one row's parts to the scores of its rotations, each `stride` after the last. The tiles
/// are by part, and so are the units.
template <int Parts>
HWY_INLINE void unfold(const Tile* agreement, const Tile* energy, std::int64_t row,
                       const PackedProduct::Units* row_units, const float* column_units,
                       std::int64_t width, float* out, std::int64_t stride) {
  const hn::ScalableTag<float> floats;
  const auto transform = [](auto& a, auto& b) {
    const auto sum = hn::Add(a, b);
    b = hn::Sub(a, b);
    a = sum;
  };
  for (std::int64_t c = 0; c < width; c += kLanes) {
    hn::Vec<decltype(floats)> sums[2][Parts];
    for (int kind = 0; kind < 2; ++kind) {
      for (int part = 0; part < Parts; ++part) {
        const Tile& tile = (kind == 0 ? agreement : energy)[part];
        const auto unit =
            hn::Mul(hn::Set(floats, kind == 0 ? row_units[part].channel : row_units[part].energy),
                    hn::LoadU(floats, column_units + (2 * part + kind) * kPanelWidth + c));
        sums[kind][part] =
            hn::Mul(unit, hn::ConvertTo(floats, hn::LoadU(Words(), &tile[row * kPanelWidth + c])));
      }
      if constexpr (Parts == kHalfTurns) {
        transform(sums[kind][0], sums[kind][1]);
        transform(sums[kind][2], sums[kind][3]);
        transform(sums[kind][0], sums[kind][2]);
        transform(sums[kind][1], sums[kind][3]);
      }
    }
    for (int part = 0; part < Parts; ++part) {
      const auto total = hn::Add(hn::ZeroIfNegative(sums[1][part]), hn::Set(floats, kEnergyFloor));
      hn::StoreN(hn::Div(sums[0][part], hn::Sqrt(total)), floats, out + part * stride + c,
                 width - c);
    }
  }
}
// NOLINTEND(*-avoid-c-arrays)

template <int Parts>
void product_in(const ProductJob& job, const PackedProduct& packed, Range rows,
                ProductScratch& scratch) {
  const std::int64_t length = packed.length();
  const std::int64_t count = rows.end - rows.begin;
  const std::int64_t stride = job.dilation_count * job.column_count;
  scratch.outputs.resize(count);
  scratch.values.resize(packed.samples.size());
  scratch.words.resize(divide_up(count, kRows) * kRows * Parts * length);
  scratch.units.resize(count * Parts);
  const auto words_of = [&](std::int64_t i, int part) {
    return &scratch.words[(i / kRows * Parts + part) * kRows * length + i % kRows];
  };
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t dilation = (rows.begin + i) % job.dilation_count;
    const std::int64_t row = (rows.begin + i - dilation) * Parts + dilation;
    scratch.outputs[i] = job.fitness + row * job.column_count;
    sample_row(job, packed, row, scratch.values.data());
    packed.fold(scratch.values.data());
    for (int part = 0; part < Parts; ++part) {
      scratch.units[i * Parts + part] =
          packed.pack(&scratch.values[part], PackedProduct::kRowOffset, words_of(i, part), kRows);
    }
  }
  alignas(64) std::array<Tile, Parts> agreement{};
  alignas(64) std::array<Tile, Parts> energy{};
  for (std::int64_t column = 0; column < job.column_count; column += kPanelWidth) {
    for (std::int64_t i = 0; i < count; i += kRows) {
      for (int part = 0; part < Parts; ++part) {
        // The scores go to many rows at once, which no hardware prefetcher follows.
        for (std::int64_t r = i; r < std::min(i + kRows, count); ++r) {
          const float* out = scratch.outputs[r] + part * stride + column;
          for (std::int64_t c = 0; c <= kPanelWidth; c += kLineFloats) {
            __builtin_prefetch(out + c, 1);
          }
        }
        const std::int64_t first = column * Parts + part * kPanelWidth;
        const std::uint32_t* panel = packed.panels + first * length;
        multiply_channels(words_of(i, part), panel, packed.groups,
                          packed.starts + first * packed.start_count(), agreement[part]);
        multiply_energies(words_of(i, part) + packed.channel_words() * kRows,
                          panel + packed.channel_words() * kPanelWidth, packed.groups,
                          energy[part]);
      }
      for (std::int64_t r = 0; r < std::min<std::int64_t>(kRows, count - i); ++r) {
        unfold<Parts>(agreement.data(), energy.data(), r, &scratch.units[(i + r) * Parts],
                      packed.units + 2 * column * Parts,
                      std::min(kPanelWidth, job.column_count - column),
                      scratch.outputs[i + r] + column, stride);
      }
    }
  }
}

void product(const ProductJob& job, const PackedProduct& packed, Range rows,
             ProductScratch& scratch) {
  (packed.parts == 1 ? product_in<1> : product_in<kHalfTurns>)(job, packed, rows, scratch);
}

}  // namespace

ProductLoops product_loops() {  // NOLINT(misc-use-internal-linkage): simd.cpp declares it.
  return {kPanelWidth, pack_panel, product};
}

}  // namespace ninefold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
