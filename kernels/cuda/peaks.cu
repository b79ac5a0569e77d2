#include <algorithm>
#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/context.cuh"

namespace ninefold::cuda {
namespace {

constexpr int kTileX = 32;
constexpr int kTileY = 8;
constexpr int kTileZ = 16;

/// A block takes 32 x 8 x 16 translations of one row into shared memory, with a halo. Each thread
/// walks a line of them along z, carrying the maxima of the 3 x 3 planes behind and ahead. The few
/// that stand out are queued, and then tested against the neighbouring rows by all threads at once.
/// Every peak is counted, but only `capacity` are stored.
__global__ void __launch_bounds__(kThreads)
    peak_kernel(const __grid_constant__ PeakJob job, Int3 tiles, PeakKey* keys, unsigned capacity,
                unsigned* count) {
  constexpr int kPlane = (kTileX + 2) * (kTileY + 2);
  __shared__ float tile[kTileZ + 2][kTileY + 2][kTileX + 2];
  // No two that stand out are adjacent. An entry is the column, doubled, plus one if tied.
  __shared__ unsigned queue[kTileX * kTileY * kTileZ / 8];
  __shared__ unsigned queued;

  const FitnessView& fitness = job.fitness;
  const Int3 block = block_cell(tiles);  // z counts through the rows too.
  const std::int64_t row = block.z / tiles.z;
  const Int3 origin =
      job.begin + Int3{block.x * kTileX, block.y * kTileY, block.z % tiles.z * kTileZ};
  const float* scores = fitness.scores + row * fitness.column_count;
  const int depth = min(kTileZ, job.end.z - origin.z);
  if (threadIdx.x == 0) {
    queued = 0;
  }
  for (int i = threadIdx.x; i < kPlane; i += kThreads) {
    const int x = i % (kTileX + 2);
    const int y = i / (kTileX + 2);
    float line[kTileZ + 2];  // All loads are in flight before the first store.
#pragma unroll
    for (int z = 0; z < kTileZ + 2; ++z) {
      const int column = fitness.column_at(origin + Int3{x - 1, y - 1, z - 1});
      line[z] = column >= 0 ? __ldg(scores + column) : -INFINITY;
    }
#pragma unroll
    for (int z = 0; z < kTileZ + 2; ++z) {
      tile[z][y][x] = line[z];
    }
  }
  __syncthreads();

  const int x = threadIdx.x % kTileX;
  const int y = threadIdx.x / kTileX;
  if (origin.x + x < job.end.x && origin.y + y < job.end.y) {
    struct Plane {
      float before, centre, after;
      __device__ float all() const { return fmaxf(fmaxf(before, centre), after); }
    };
    const auto plane = [&](int z) {
      const float* a = &tile[z][y][x];
      const float* b = &tile[z][y + 1][x];
      const float* c = &tile[z][y + 2][x];
      return Plane{fmaxf(fmaxf(a[0], a[1]), fmaxf(a[2], b[0])), b[1],
                   fmaxf(fmaxf(c[0], c[1]), fmaxf(c[2], b[2]))};
    };
    float behind = plane(0).all();
    Plane here = plane(1);
#pragma unroll 4
    for (int z = 0; z < depth; ++z) {
      const Plane ahead = plane(z + 2);
      const float after = fmaxf(here.after, ahead.all());
      if (here.centre > fmaxf(job.floor, fmaxf(behind, here.before)) && here.centre >= after) {
        queue[atomicAdd(&queued, 1)] =
            2U * fitness.column_at(origin + Int3{x, y, z}) + (here.centre == after ? 1 : 0);
      }
      behind = here.all();
      here = ahead;
    }
  }
  __syncthreads();

  for (unsigned i = threadIdx.x; i < queued; i += kThreads) {
    if (const PeakKey key = key_if_peak(fitness, row, queue[i] / 2, queue[i] % 2 == 1); key != 0) {
      if (const unsigned slot = atomicAdd(count, 1); slot < capacity) {
        keys[slot] = key;
      }
    }
  }
}

}  // namespace

std::vector<PeakKey> find_peaks(Context& context, const PeakJob& job) {
  const Int3 tiles = blocks_over(job.end - job.begin, {kTileX, kTileY, kTileZ});
  const std::int64_t rows = job.fitness.row_count();
  const auto counter = context.allocate<unsigned>(1);
  std::shared_ptr<PeakKey> keys;
  // The order of arrival varies, so none may be lost: if they overflow, go again with room for all.
  auto count = static_cast<unsigned>(rows * job.fitness.column_count / 64 + 1);
  for (unsigned capacity = 0; count > capacity;) {
    capacity = count;
    keys = context.allocate<PeakKey>(capacity);
    check(cudaMemsetAsync(counter.get(), 0, sizeof(unsigned), context.stream()), "peak picking");
    context.launch({"peak picking", cell_count(tiles) * rows, kThreads}, peak_kernel, job, tiles,
                   keys.get(), capacity, counter.get());
    count = context.download(counter.get(), 1).front();
  }
  if (count == 0) {
    return {};
  }
  const auto sorted = context.allocate<PeakKey>(count);
  std::size_t bytes = 0;
  const auto sort = [&](void* scratch) {
    check(cub::DeviceRadixSort::SortKeysDescending(scratch, bytes, keys.get(), sorted.get(), count,
                                                   0, 64, context.stream()),
          "ranking peaks");
  };
  sort(nullptr);
  sort(context.allocate_bytes(bytes).get());
  return context.download(sorted.get(), std::min<std::int64_t>(count, job.room));
}

}  // namespace ninefold::cuda
