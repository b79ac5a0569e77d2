// The whole 9-D grid in one launch.
//
// A block's index names a tile of rows (rotation x dilation) and columns (translations). Each
// thread works out the matrix of its own row, and makes that row from texture fetches, sixteen
// samples to a stage, in the form that the tensor cores take from registers. The rows never reach
// global memory. The columns are packed beforehand, and stream through shared memory.
//
// The texture units set the pace, so a row should serve as many columns as it can. Where shared
// memory allows, a block's two halves trade rows and take 160 columns each: a tile of 64 x 320.
// Otherwise they share the columns: 128 x 160.

#include <cuda_pipeline.h>

#include <cuda/std/bit>

#include "kernels/cuda/context.cuh"
#include "kernels/cuda/tensor_core.cuh"

namespace ninefold::cuda {
namespace {

using ::cuda::std::bit_cast;

constexpr int kHalf = kThreads / 2;
constexpr int kHalfRows = 64;
constexpr int kStageSamples = 16;
constexpr int kSteps = kChannels + 1;

/// Sixteen samples of a tile's columns. Lane t of each four owns samples t, t + 4, t + 8 and t
/// + 12. Steps 0 to 3 take four channels of one of them; steps 4 and 5 take the fifth channel and
/// the energy of all four.
struct alignas(128) Stage {
  __half columns[kSteps][kTileColumns * kStepDepth];
  float4 upcoming[kStageSamples];  ///< The next stage's samples.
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
      const Float3 at = job.samples[min(first + n + kStageSamples, job.sample_count - 1)];
      stage.upcoming[n] = {at.x, at.y, at.z, 0};
    }
  }
};

/// No channel exceeds sqrt(2/3).
constexpr float kChannelRange = 0.8165F;

/// Splits the probe's features over two textures of 32-bit texels, which filter at the full rate.
struct SplitProbe {
  const Feature* features;
  char4* four;
  __half2* two;

  __device__ void operator()(std::int64_t i) const {
    const Feature q = features[i];
    const auto byte = [&](int c) {
      return static_cast<signed char>(rintf(q.v[c] * 127 / kChannelRange));
    };
    four[i] = {byte(0), byte(1), byte(2), byte(3)};
    two[i] = __floats2half2_rn(q.v[4], q.v[kEnergy]);
  }
};

struct ProbeTextures {
  cudaTextureObject_t four;
  cudaTextureObject_t two;
  Float3 centre;
};

/// One thread's share of one row of a stage: two pairs of values for each step.
struct alignas(16) RowPart {
  std::uint32_t pairs[kSteps][2];
};

__device__ __forceinline__ std::uint32_t bits(__half2 pair) {
  return bit_cast<std::uint32_t>(static_cast<__half2_raw>(pair));
}

struct Fetched {
  float4 four[4];  ///< In units of `kChannelRange`.
  float2 two[4];   ///< The fifth channel and the energy.
};

class RowMaker {
 public:
  __device__ __forceinline__ void begin(const ProductJob& job, std::int64_t row) {
    linear_ = job.index_from_sample(row).linear;
    const FeatureTurn& turn = job.rotation_of(row).turn;
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      const Channels column = (c < 4 ? kChannelRange : 1) * channels_of(turn[c]);
      turn_[c][0] = __floats2half2_rn(column[0], column[1]);
      turn_[c][1] = __floats2half2_rn(column[2], column[3]);
      turn_[c][2] = __floats2half2_rn(column[4], 0);
    }
  }

  /// `sample(j)` gives the thread's four samples.
  template <class Sample>
  __device__ __forceinline__ Fetched fetch(const ProbeTextures& probe, const Sample& sample) const {
    Fetched fetched;
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const Float3 at = Affine3f{linear_, probe.centre} * sample(j);
      fetched.four[j] = tex3D<float4>(probe.four, at.x, at.y, at.z);
      fetched.two[j] = tex3D<float2>(probe.two, at.x, at.y, at.z);
    }
    return fetched;
  }

  __device__ __forceinline__ RowPart turn(const Fetched& fetched) const {
    const auto& [four, two] = fetched;
    RowPart part;
    __half fifths[4];
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const float in[kChannels]{four[j].x, four[j].y, four[j].z, four[j].w, two[j].x};
      __half2 out[3]{};
#pragma unroll
      for (int i = 0; i < 3 * kChannels; ++i) {
        out[i % 3] = __hfma2(turn_[i / 3][i % 3], __float2half2_rn(in[i / 3]), out[i % 3]);
      }
      part.pairs[j][0] = bits(out[0]);
      part.pairs[j][1] = bits(out[1]);
      fifths[j] = out[2].x;
    }
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      part.pairs[4][i] = bits({fifths[2 * i], fifths[2 * i + 1]});
      part.pairs[5][i] = bits(__floats2half2_rn(two[2 * i].y, two[2 * i + 1].y));
    }
    return part;
  }

 private:
  Linear3f linear_;
  __half2 turn_[kChannels][3];
};

template <int Threads>
__device__ __forceinline__ void start_copy(Stage& to, const Stage& from) {
  constexpr int kPieces = sizeof(Stage) / sizeof(uint4);
#pragma unroll
  for (int first = 0; first < kPieces; first += Threads) {
    if (const int i = first + threadIdx.x % Threads; first + Threads <= kPieces || i < kPieces) {
      __pipeline_memcpy_async(reinterpret_cast<uint4*>(&to) + i,
                              reinterpret_cast<const uint4*>(&from) + i, sizeof(uint4));
    }
  }
  __pipeline_commit();
}

/// Shared memory: one stage being multiplied and one arriving.
struct SharedColumns {
  Stage stages[2];
};
struct TradedRows {
  SharedColumns halves[2];
  RowPart parts[2][2][kHalf];  ///< By [stage][half][thread].
};

template <bool Trades>
__global__ void __launch_bounds__(kThreads, 1)
    product_kernel(const __grid_constant__ ProductJob job, const ProbeTextures probe,
                   const Stage* stages, int stage_count, int row_tiles) {
  constexpr int kOwnRows = Trades ? 1 : 2;
  constexpr int kCopiers = Trades ? kHalf : kThreads;
  extern __shared__ SharedColumns shared[];
  const int half = threadIdx.x / kHalf;
  const int thread = threadIdx.x % kHalf;
  const int lane = thread % 4;
  // Blocks that run together share their columns, which so stay in the L2 cache.
  const int column_tile = Trades ? blockIdx.x / row_tiles * 2 + half : blockIdx.x / row_tiles;
  const std::int64_t row_tile = Trades ? blockIdx.x % row_tiles : blockIdx.x % row_tiles * 2 + half;
  const auto row_of = [&](int r) {
    return row_tile * kHalfRows + thread / 32 * 16 + thread % 32 / 4 + 8 * r;
  };
  Stage* buffers = shared[Trades ? half : 0].stages;
  stages += std::int64_t{column_tile} * stage_count;
  start_copy<kCopiers>(buffers[0], stages[0]);

  RowMaker makers[kOwnRows];
  RowPart own[kOwnRows];
#pragma unroll
  for (int r = 0; r < kOwnRows; ++r) {
    makers[r].begin(job, min(row_of(Trades ? half : r), job.row_count() - 1));
    own[r] = makers[r].turn(makers[r].fetch(probe, [&](int j) {
      return job.samples[min(std::int64_t{4 * j + lane}, job.sample_count - 1)];
    }));
  }

  SumFragment agreement{};
  SumFragment energy{};
  for (int s = 0; s < stage_count; ++s) {
    auto& traded = reinterpret_cast<TradedRows*>(shared)->parts[s % 2];
    if constexpr (Trades) {
      traded[half][thread] = own[0];
    }
    await_steps();
    __pipeline_wait_prior(0);
    publish_columns();
    __syncthreads();
    const Stage& stage = buffers[s % 2];
    const auto upcoming = [&](int j) {
      const float4 at = stage.upcoming[4 * j + lane];
      return Float3{at.x, at.y, at.z};
    };
    // The next stage's fetches go first, and are filtered while this one is multiplied.
    const Fetched fetched = makers[0].fetch(probe, upcoming);
    const RowPart upper = Trades ? traded[0][thread] : own[0];
    const RowPart lower = Trades ? traded[1][thread] : own[kOwnRows - 1];
    RowFragment rows[kSteps];
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      rows[step] = {
          {upper.pairs[step][0], lower.pairs[step][0], upper.pairs[step][1], lower.pairs[step][1]}};
      settle(rows[step]);
    }
    if (s + 1 < stage_count) {
      start_copy<kCopiers>(buffers[(s + 1) % 2], stages[s + 1]);
    }
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      multiply_add(step == kEnergy ? energy : agreement, rows[step], stage.columns[step]);
    }
#pragma unroll
    for (int r = 0; r < kOwnRows; ++r) {
      own[r] = makers[r].turn(r == 0 ? fetched : makers[r].fetch(probe, upcoming));
    }
  }
  await_steps();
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
  const auto four = context.allocate<char4>(voxels);
  const auto two = context.allocate<__half2>(voxels);
  for_each(context, "splitting the probe", voxels,
           SplitProbe{job.probe.data, four.get(), two.get()});
  const Texture four_texture(context, four.get(), job.probe.size, cudaCreateChannelDesc<char4>());
  const Texture two_texture(context, two.get(), job.probe.size, cudaCreateChannelDescHalf2());

  const std::int64_t stage_count = divide_up(job.sample_count, kStageSamples);
  const bool trades =
      job.column_count > 3 * kTileColumns && context.shared_bytes_per_block() >= sizeof(TradedRows);
  const int tiles_per_block = trades ? 2 : 1;
  const std::int64_t column_blocks = divide_up(job.column_count, tiles_per_block * kTileColumns);
  const std::int64_t column_tiles = column_blocks * tiles_per_block;
  const auto stages = context.allocate<Stage>(column_tiles * stage_count);
  for_each(context, "packing columns", column_tiles * stage_count * kTileColumns,
           PackColumns{job, stage_count, stages.get()});

  const std::int64_t row_tiles = divide_up(job.row_count(), 2 * kHalfRows / tiles_per_block);
  const auto kernel = trades ? product_kernel<true> : product_kernel<false>;
  const std::size_t bytes = trades ? sizeof(TradedRows) : sizeof(SharedColumns);
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(bytes)),
        "reserving shared memory");
  context.launch({"the fused grid", row_tiles * column_blocks, kThreads, bytes}, kernel, job,
                 ProbeTextures{four_texture.handle(), two_texture.handle(),
                               job.probe_centre + Float3{0.5F, 0.5F, 0.5F}},
                 stages.get(), static_cast<int>(stage_count), static_cast<int>(row_tiles));
}

}  // namespace ninefold::cuda
