// Finds the peaks of a fitness volume in one pass over it, with no halo.
//
// The cells of a 2 x 2 square across x all neighbour one another and those of the next squares
// along x. So only the best of a square can be a peak, and only if the next squares hold no better.
// A thread walks a stack of squares along z, and its warp's lanes lie along x. The few cells that
// pass, and reach the shortlist's bar, are queued, and the block then tests them by the whole rule.

#include <cmath>
#include <type_traits>

#include "kernels/cuda/shortlist.cuh"

namespace ninefold::cuda {
namespace {

constexpr int kStackSquares = 8;
constexpr int kSquaresAtOnce = 4;

/// One thread's cells. They count along y and then z, as the volume's do.
struct Stack {
  __device__ Stack(const PeakJob& job, Int3 stacks, std::int64_t thread)
      : row(thread / cell_count(stacks)) {
    const auto in_row = static_cast<unsigned>(thread - row * cell_count(stacks));
    const unsigned line = in_row / stacks.x;
    origin =
        job.begin + Int3{static_cast<int>(in_row % stacks.x), static_cast<int>(line % stacks.y) * 2,
                         static_cast<int>(line / stacks.y) * 2 * kStackSquares};
  }

  __device__ Int3 cell(int i) const { return origin + Int3{0, i % 2, i / 2}; }

  std::int64_t row;  ///< The last block's spare threads have one past the end.
  Int3 origin;
};

/// Reads a stack a square at a time. Past the end it repeats cells, which never come first.
template <bool Sparse>
class SquareReader {
 public:
  __device__ SquareReader(const PeakJob& job, const Stack& stack)
      : plane_(job.fitness.box.x * job.fitness.box.y),
        offset_(stack.origin.z * plane_),
        last_((job.end.z - 1) * plane_),
        scores_(job.fitness.scores +
                min(stack.row, job.fitness.row_count() - 1) * job.fitness.column_count) {
    for (int y = 0; y < 2; ++y) {
      const int cell = min(stack.origin.y + y, job.end.y - 1) * job.fitness.box.x + stack.origin.x;
      if constexpr (Sparse) {
        lines_[y] = job.fitness.column_of_cell + cell;
      } else {
        lines_[y] = scores_ + cell;
      }
      asm("" : "+l"(lines_[y]));  // Or the compiler would add up every address from its parts.
    }
  }

  __device__ float4 next() {
    const unsigned front = offset_;
    const unsigned back = min(front + plane_, last_);
    offset_ = min(back + plane_, last_);
    return {score(0, front), score(1, front), score(0, back), score(1, back)};
  }

 private:
  __device__ float score(int y, unsigned offset) const {
    const auto found = __ldg(lines_[y] + offset);
    if constexpr (Sparse) {
      return found >= 0 ? __ldg(scores_ + found) : -INFINITY;
    } else {
      return found;
    }
  }

  unsigned plane_;
  unsigned offset_;
  unsigned last_;
  const float* scores_;
  std::array<const std::conditional_t<Sparse, std::int32_t, float>*, 2> lines_;
};

/// A block's possible peaks, each as its cell in the stack times `kThreads`, plus its thread.
struct Queue {
  unsigned length;
  std::array<std::uint16_t, kThreads * kStackSquares> entries;
};

template <bool Sparse>
__device__ __forceinline__ void walk(const PeakJob& job, const Stack& stack, float bar,
                                     Queue& queue) {
  SquareReader<Sparse> reader(job, stack);
  const bool has_before = stack.origin.x > job.begin.x;
  const bool has_after = stack.origin.x + 1 < job.end.x;
  const int planes = stack.row < job.fitness.row_count() ? job.end.z - stack.origin.z : 0;
#pragma unroll 1
  for (int first = 0; first < min(2 * kStackSquares, job.end.z - job.begin.z);
       first += 2 * kSquaresAtOnce) {
    std::array<float4, kSquaresAtOnce> squares;
#pragma unroll
    for (float4& square : squares) {
      square = reader.next();
    }
#pragma unroll
    for (int i = 0; i < kSquaresAtOnce; ++i) {
      const auto [a, b, c, d] = squares[i];
      const float best = fmaxf(fmaxf(a, b), fmaxf(c, d));
      if (!__any_sync(kWholeWarp, best >= bar)) {
        continue;
      }
      const bool loses_before = __shfl_up_sync(kWholeWarp, best, 1) > best && has_before;
      const bool loses_after = __shfl_down_sync(kWholeWarp, best, 1) > best && has_after;
      if (const int z = first + 2 * i; best >= bar && !loses_before && !loses_after && z < planes) {
        const int cell = 2 * z + (a == best ? 0 : b == best ? 1 : c == best ? 2 : 3);
        queue.entries[atomicAdd(&queue.length, 1)] = cell * kThreads + threadIdx.x;
      }
    }
  }
}

template <bool Sparse>
__global__ void __launch_bounds__(kThreads, 4)
    peak_kernel(const __grid_constant__ PeakJob job, const Shortlist list, Int3 stacks,
                float least) {
  __shared__ Queue queue;
  __shared__ float bar;
  if (threadIdx.x == 0) {
    bar = list.bar_above(least);
    queue.length = 0;
  }
  const Stack stack(job, stacks, thread_index());
  __syncthreads();
  walk<Sparse>(job, stack, bar, queue);
  __syncthreads();
  FitnessView fitness = job.fitness;
  if constexpr (!Sparse) {
    fitness.column_of_cell = nullptr;  // It is, and the compiler can then drop the look-ups.
  }
  for (unsigned i = threadIdx.x; i - threadIdx.x % kWarp < queue.length; i += kThreads) {
    PeakKey key = 0;
    if (i < queue.length) {
      const Stack owner(job, stacks, thread_index() - threadIdx.x + queue.entries[i] % kThreads);
      key = key_at(fitness, owner.row, owner.cell(queue.entries[i] / kThreads));
    }
    list.add(key);
  }
}

}  // namespace

std::vector<PeakKey> find_peaks(Context& context, const PeakJob& job) {
  const Int3 stacks = blocks_over(job.end - job.begin, {1, 2, 2 * kStackSquares});
  const std::int64_t rows = job.fitness.row_count();
  const std::int64_t capacity = rows * job.fitness.column_count / 64 + 1024;
  return best_keys(context, job.room, capacity, [&](const Shortlist& list) {
    context.launch({"peak picking", divide_up(cell_count(stacks) * rows, kThreads), kThreads},
                   job.fitness.column_of_cell != nullptr ? peak_kernel<true> : peak_kernel<false>,
                   job, list, stacks, std::nextafter(job.floor, INFINITY));
  });
}

}  // namespace ninefold::cuda
