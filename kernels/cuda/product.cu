// The whole 9-D grid in one launch.
//
// A block's index names 128 rows (rotation x dilation) and 160 columns (translations). Each thread
// works out the matrices of its two rows, and makes its own part of the left operand from texture
// fetches, straight into the registers that the tensor cores read. The rows are never stored. The
// columns are packed beforehand, and stream through shared memory sixteen samples at a time.

#include <cuda_pipeline.h>

#include <cuda/std/bit>

#include "kernels/cuda/context.cuh"
#include "kernels/cuda/tensor_core.cuh"

namespace ninefold::cuda {
namespace {

using ::cuda::std::bit_cast;

constexpr int kTileRows = kThreads / 2;
constexpr int kStageSamples = 16;
constexpr int kSteps = kChannels + 1;
/// A thread fetches this many of its samples ahead of the one that it is multiplying.
constexpr int kAhead = 2;

/// Sixteen samples of a tile's columns. Lane t of each four owns samples t, t + 4, t + 8 and t
/// + 12. Steps 0 to 3 take four channels of one of them; steps 4 and 5 take the fifth channel and
/// the energy of all four.
struct alignas(128) Stage {
  __half columns[kSteps][kTileColumns * kStepDepth];
  float4 upcoming[kStageSamples];  ///< The samples to fetch while this stage is multiplied.
};

struct PackColumns {
  ProductJob job;
  std::int64_t stage_count;
  Stage* stages;  ///< By [tile][stage].

  /// Packs one column of one stage.
  __device__ void operator()(std::int64_t i) const {
    const int n = static_cast<int>(i % kTileColumns);
    const std::int64_t first = i / kTileColumns % stage_count * kStageSamples;
    const std::int64_t column = i / kTileColumns / stage_count * kTileColumns + n;
    Stage& stage = stages[i / kTileColumns];
    alignas(16) __half packed[kSteps][kStepDepth];
#pragma unroll
    for (int s = 0; s < kStageSamples; ++s) {
      const Feature q = column < job.column_count && first + s < job.sample_count
                            ? job.other(first + s, column)
                            : Feature{};
      const auto k = [&](int slot) { return slot / 2 * 8 + s % 4 * 2 + slot % 2; };
      for (int channel = 0; channel < 4; ++channel) {
        packed[s / 4][k(channel)] = q.v[channel];
      }
      packed[4][k(s / 4)] = q.v[4];
      packed[5][k(s / 4)] = q.v[kEnergy];
    }
#pragma unroll
    for (int half = 0; half < 2 * kSteps; ++half) {
      reinterpret_cast<uint4*>(stage.columns[half / 2])[n / 8 * 16 + half % 2 * 8 + n % 8] =
          reinterpret_cast<const uint4*>(packed)[half];
    }
    if (n < kStageSamples) {
      const Float3 at = job.samples[min(first + n + 4 * kAhead, job.sample_count - 1)];
      stage.upcoming[n] = {at.x, at.y, at.z, 0};
    }
  }
};

/// Splits the probe's features over two half-precision textures.
struct SplitProbe {
  const Feature* features;
  __half2* four;
  __half2* two;

  __device__ void operator()(std::int64_t i) const {
    const Feature q = features[i];
    four[2 * i] = __floats2half2_rn(q.v[0], q.v[1]);
    four[2 * i + 1] = __floats2half2_rn(q.v[2], q.v[3]);
    two[i] = __floats2half2_rn(q.v[4], q.v[kEnergy]);
  }
};

struct ProbeTextures {
  cudaTextureObject_t four;
  cudaTextureObject_t two;
  Float3 centre;
};

/// Channels 0 and 1, 2 and 3, 4 and the energy.
struct Fetched {
  std::uint32_t pairs[3];
};

__device__ __forceinline__ Fetched fetch(const ProbeTextures& probe, const Linear3f& linear,
                                         Float3 sample) {
  const Float3 at = Affine3f{linear, probe.centre} * sample;
  Fetched result;
  asm volatile(
      "{.reg .b32 unused;\n"
      "tex.3d.v2.f16x2.f32 {%0, %1}, [%3, {%5, %6, %7, %7}];\n"
      "tex.3d.v2.f16x2.f32 {%2, unused}, [%4, {%5, %6, %7, %7}];}"
      : "=&r"(result.pairs[0]), "=&r"(result.pairs[1]), "=r"(result.pairs[2])
      : "l"(probe.four), "l"(probe.two), "f"(at.x), "f"(at.y), "f"(at.z));
  return result;
}

/// The 5 x 5 turns of a thread's two rows. The fifth outputs of both rows share registers.
struct Turns {
  __half2 low[2][kChannels];
  __half2 high[2][kChannels];
  __half2 fifth[kChannels];

  /// Returns both rows' first four channels as a step's operand, and sets their fifth.
  __device__ __forceinline__ RowFragment apply(const Fetched (&rows)[2], __half2& fifths) const {
    __half2 out[4]{};
    __half2 last[2]{};
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        const auto pair = bit_cast<__half2_raw>(rows[r].pairs[c / 2]);
        const __half2 value = c % 2 == 0 ? __low2half2(pair) : __high2half2(pair);
        out[r] = __hfma2(low[r][c], value, out[r]);
        out[r + 2] = __hfma2(high[r][c], value, out[r + 2]);
        last[r] = __hfma2(fifth[c], value, last[r]);
      }
    }
    fifths = __halves2half2(last[0].x, last[1].y);
    return {{bits(out[0]), bits(out[1]), bits(out[2]), bits(out[3])}};
  }

  static __device__ __forceinline__ std::uint32_t bits(__half2 pair) {
    return bit_cast<std::uint32_t>(static_cast<__half2_raw>(pair));
  }
};

__device__ __forceinline__ void start_copy(Stage& to, const Stage& from) {
  constexpr int kPieces = sizeof(Stage) / sizeof(uint4);
#pragma unroll
  for (int round = 0; round < (kPieces + kThreads - 1) / kThreads; ++round) {
    if (const int i = round * kThreads + threadIdx.x;
        (round + 1) * kThreads <= kPieces || i < kPieces) {
      __pipeline_memcpy_async(reinterpret_cast<uint4*>(&to) + i,
                              reinterpret_cast<const uint4*>(&from) + i, sizeof(uint4));
    }
  }
  __pipeline_commit();
}

__global__ void __launch_bounds__(kThreads, 1)
    product_kernel(const __grid_constant__ ProductJob job, const ProbeTextures probe,
                   const Stage* stages, int stage_count, int row_tiles) {
  extern __shared__ Stage buffers[];
  // Blocks that run together share their columns, which so stay in the L2 cache.
  const int column_tile = blockIdx.x / row_tiles;
  const int lane = threadIdx.x % 4;
  const auto row_of = [&](int r) {
    return std::int64_t{blockIdx.x % row_tiles} * kTileRows + threadIdx.x / 32 * 16 +
           threadIdx.x % 32 / 4 + 8 * r;
  };
  stages += std::int64_t{column_tile} * stage_count;
  start_copy(buffers[0], stages[0]);

  Linear3f linear[2];
  Turns turns;
  Fetched fetched[kAhead][2];
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    const std::int64_t row = min(row_of(r), job.row_count() - 1);
    linear[r] = job.index_from_sample(row).linear;
    const FeatureTurn& turn = job.rotation_of(row).turn;
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      turns.low[r][c] = __floats2half2_rn(turn[c].v[0], turn[c].v[1]);
      turns.high[r][c] = __floats2half2_rn(turn[c].v[2], turn[c].v[3]);
      (r == 0 ? turns.fifth[c].x : turns.fifth[c].y) = turn[c].v[4];
    }
#pragma unroll
    for (int j = 0; j < kAhead; ++j) {
      fetched[j][r] = fetch(probe, linear[r],
                            job.samples[min(std::int64_t{4 * j + lane}, job.sample_count - 1)]);
    }
  }

  SumFragment agreement{};
  SumFragment energy{};
  for (int s = 0; s < stage_count; ++s) {
    await_steps<0>();
    __pipeline_wait_prior(0);
    publish_columns();
    __syncthreads();
    if (s + 1 < stage_count) {
      start_copy(buffers[(s + 1) % 2], stages[s + 1]);
    }
    const Stage& stage = buffers[s % 2];
    std::uint32_t fifths[4];  // Row 0 and row 1, for each sample.
    std::uint32_t energies[4];
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      Fetched(&now)[2] = fetched[j % kAhead];
      await_steps<1>();
      __half2 fifth;
      const RowFragment rows = turns.apply(now, fifth);
      fifths[j] = Turns::bits(fifth);
      energies[j] = __byte_perm(now[0].pairs[2], now[1].pairs[2], 0x7632);
      const float4 next = stage.upcoming[4 * j + lane];
      now[0] = fetch(probe, linear[0], {next.x, next.y, next.z});
      now[1] = fetch(probe, linear[1], {next.x, next.y, next.z});
      multiply_add(agreement, rows, stage.columns[j]);
    }
    const auto by_row = [](const std::uint32_t (&v)[4]) {
      return RowFragment{{__byte_perm(v[0], v[1], 0x5410), __byte_perm(v[0], v[1], 0x7632),
                          __byte_perm(v[2], v[3], 0x5410), __byte_perm(v[2], v[3], 0x7632)}};
    };
    multiply_add(agreement, by_row(fifths), stage.columns[4]);
    multiply_add(energy, by_row(energies), stage.columns[5]);
  }
  await_steps<0>();
  settle(agreement);
  settle(energy);

#pragma unroll
  for (int i = 0; i < kTileColumns / 2; ++i) {
    const std::int64_t row = row_of(i / 2 % 2);
    const std::int64_t column =
        std::int64_t{column_tile} * kTileColumns + i / 4 * 8 + 2 * lane + i % 2;
    if (row < job.row_count() && column < job.column_count) {
      job.fitness[row * job.column_count + column] =
          agreement.sums[i] * rsqrtf(kEnergyFloor + energy.sums[i]);
    }
  }
}

}  // namespace

void score_grid(Context& context, const ProductJob& job) {
  const std::int64_t voxels = cell_count(job.probe.size);
  const auto four = context.allocate<__half2>(2 * voxels);
  const auto two = context.allocate<__half2>(voxels);
  for_each(context, "splitting the probe", voxels,
           SplitProbe{job.probe.data, four.get(), two.get()});
  const Texture four_texture(context, four.get(), job.probe.size, cudaCreateChannelDescHalf4());
  const Texture two_texture(context, two.get(), job.probe.size, cudaCreateChannelDescHalf2());

  const std::int64_t stage_count = divide_up(job.sample_count, kStageSamples);
  const std::int64_t column_tiles = divide_up(job.column_count, kTileColumns);
  const auto stages = context.allocate<Stage>(column_tiles * stage_count);
  for_each(context, "packing columns", column_tiles * stage_count * kTileColumns,
           PackColumns{job, stage_count, stages.get()});

  const std::int64_t row_tiles = divide_up(job.row_count(), kTileRows);
  check(cudaFuncSetAttribute(product_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             2 * sizeof(Stage)),
        "reserving shared memory");
  context.launch({"the fused grid", row_tiles * column_tiles, kThreads, 2 * sizeof(Stage)},
                 product_kernel, job,
                 ProbeTextures{four_texture.handle(), two_texture.handle(),
                               job.probe_centre + Float3{0.5F, 0.5F, 0.5F}},
                 stages.get(), static_cast<int>(stage_count), static_cast<int>(row_tiles));
}

}  // namespace ninefold::cuda
