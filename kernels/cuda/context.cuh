#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kernels/arena.h"
#include "kernels/backend.h"
#include "kernels/cuda/lane_pool.cuh"
#include "kernels/cuda/staging.cuh"

namespace ninefold::cuda {

/// Throws std::runtime_error, naming what was being done.
void check(cudaError_t status, const char* doing);

/// Makes a GPU the calling thread's, and then gives the thread back the CUDA context that it had,
/// or none. Going back by the device's number would start a context on a GPU that nobody uses.
class DeviceScope {
 public:
  explicit DeviceScope(int device) noexcept;
  /// Quicker, given the context that selecting the device once has made current.
  explicit DeviceScope(CUcontext context) noexcept;
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  CUcontext previous_ = nullptr;
};

/// One GPU's stream and memory. All threads queue their work on the one stream, but for what they
/// wait for in a lane. So a buffer may be dropped, and used again, as soon as its last kernel has
/// been launched.
class Context : public std::enable_shared_from_this<Context> {
 public:
  Context(int device, const HostThreads& host);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// Every other call needs one of these to be alive.
  [[nodiscard]] DeviceScope selected() const { return DeviceScope(context_); }
  /// What is queued here by hand must be for a `launch` that follows.
  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  /// For one thread's kernels, which follow all that is in the stream, and which it waits for.
  [[nodiscard]] LanePool::Taken lane();
  /// Between the host and the GPU, either way, in the stream or a lane.
  void copy(void* to, const void* from, std::size_t bytes, cudaStream_t lane = nullptr);
  [[nodiscard]] std::int64_t available_bytes() const;
  [[nodiscard]] std::size_t shared_bytes_per_block() const;
  void wait() const;

  std::shared_ptr<void> allocate_bytes(std::size_t bytes);
  std::shared_ptr<void> upload_bytes(const void* host, std::size_t bytes, bool are_floats = false);
  void read_bytes(const void* memory, void* host, std::size_t bytes);

  template <class T>
  std::shared_ptr<T> allocate(std::int64_t count) {
    return std::static_pointer_cast<T>(allocate_bytes(count * sizeof(T)));
  }
  template <class T>
  std::shared_ptr<const T> upload(std::span<const T> values) {
    return std::static_pointer_cast<const T>(upload_bytes(values.data(), values.size_bytes()));
  }
  template <class T>
  std::vector<T> download(const T* memory, std::int64_t count) {
    std::vector<T> values(count);
    read_bytes(memory, values.data(), count * sizeof(T));
    return values;
  }

  struct Launch {
    const char* label;
    std::int64_t blocks;
    dim3 threads;
    std::size_t shared_bytes = 0;
    cudaStream_t lane = nullptr;  ///< If not the stream.
  };

  template <class... Parameters, class... Arguments>
  void launch(const Launch& shape, void (*kernel)(Parameters...), const Arguments&... arguments) {
    if (shape.blocks == 0) {
      return;
    }
    check(shape.blocks <= INT32_MAX ? cudaSuccess : cudaErrorInvalidConfiguration, shape.label);
    kernel<<<static_cast<unsigned>(shape.blocks), shape.threads, shape.shared_bytes,
             shape.lane != nullptr ? shape.lane : stream_>>>(arguments...);
    queued_ += shape.lane != nullptr ? 0 : 1;
    check(cudaGetLastError(), shape.label);
  }

 private:
  /// Calls `move(offset, length)` for each piece of a transfer, on all of the host's threads.
  template <class Move>
  void in_pieces(std::size_t bytes, std::size_t piece_bytes, const Move& move);
  /// False, with nothing queued, if the values do not fit in `width` bytes each.
  bool upload_narrow(std::span<const float> values, int width, float* to);
  void* allocate_block(std::size_t bytes);

  int device_;
  CUcontext context_ = nullptr;
  HostThreads host_;
  cudaStream_t stream_ = nullptr;
  std::optional<Staging> staging_;
  std::optional<Arena> arena_;  ///< Our own, since some virtual GPUs have no memory pools.
  std::optional<LanePool> lanes_;
  std::atomic<std::uint64_t> queued_ = 1;         ///< How often the stream has been given work.
  std::atomic<std::size_t> unclaimed_bytes_ = 0;  ///< When the arena last grew.
};

inline constexpr int kThreads = 256;
inline constexpr int kWarp = 32;
inline constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

__device__ inline std::int64_t thread_index() {
  return std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

/// This block's place among `count` blocks, in 32-bit arithmetic.
__device__ inline Int3 block_cell(Int3 count) {
  const int row = static_cast<int>(blockIdx.x) / count.x;
  return {static_cast<int>(blockIdx.x) - row * count.x, row % count.y, row / count.y};
}

inline Int3 blocks_over(Int3 size, Int3 tile) {
  return {static_cast<int>(divide_up(size.x, tile.x)), static_cast<int>(divide_up(size.y, tile.y)),
          static_cast<int>(divide_up(size.z, tile.z))};
}

template <int Lanes, class Body>
__global__ void each_kernel(const __grid_constant__ Body body, std::int64_t count) {
  if (const std::int64_t i = thread_index() / Lanes; i < count) {
    body(i);
  }
}

/// Calls body(i) for i below `count`, in `Lanes` threads each.
template <int Lanes = 1, class Body>
void for_each(Context& context, const char* label, std::int64_t count, const Body& body) {
  context.launch({label, divide_up(count * Lanes, kThreads), kThreads}, each_kernel<Lanes, Body>,
                 body, count);
}

// The kernels that need more than that, one file each.
void filter(Context& context, const FilterJob& job, const VolumeTaps& taps);
void filter(Context& context, const OrientJob& job, const VolumeTaps& taps);
void convolve(Context& context, const ConvolveJob& job);
void resample(Context& context, const ResampleJob& job);
void shift_cells(Context& context, const CellShiftJob& job);
void sweep(Context& context, const SweepJob& job);
void score_grid(Context& context, const ProductJob& job);
void score_grid(Context& context, const DirectJob& job);
std::vector<PeakKey> find_peaks(Context& context, const PeakJob& job);
template <class Job>
std::vector<typename Job::Sums> sum(Context& context, const Job& job,
                                    std::span<const typename Job::Pose> poses);
std::vector<std::uint64_t> histograms(Context& context, const PatchSet& set,
                                      std::span<const PatchPose> poses);

}  // namespace ninefold::cuda
