#pragma once

#include <cuda_runtime.h>

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace ninefold::cuda {

/// What one thread needs to run a short kernel and wait for its answer. Such kernels leave most of
/// a GPU idle, so each lane has a stream, and those of several threads run side by side.
struct Lane {
  static constexpr std::size_t kZeroBytes = 256 << 10;
  static constexpr std::size_t kScratchBytes = 1 << 20;
  static constexpr std::size_t kAnswerBytes = 128 << 10;

  cudaStream_t stream = nullptr;
  cudaEvent_t caught_up = nullptr;
  std::byte* zeros = nullptr;  ///< For counting in. A kernel finds zeros there, and leaves zeros.
  std::byte* scratch = nullptr;
  std::uint32_t* answer = nullptr;  ///< The host's memory, which kernels write directly.
  std::uint64_t seen = 0;           ///< How much of the main stream's work it is known to follow.
  bool is_taken = false;
};

/// The first lane is on the main stream, so one thread alone never waits for an event. The GPU must
/// be selected.
class LanePool {
 public:
  using Taken = std::unique_ptr<Lane, std::function<void(Lane*)>>;

  /// `most` threads have a lane at once, and more wait.
  LanePool(cudaStream_t main, int most, std::byte* memory);
  LanePool(const LanePool&) = delete;
  LanePool& operator=(const LanePool&) = delete;
  ~LanePool();

  /// Of the GPU's memory.
  static std::size_t bytes_for(int most) { return most * (Lane::kZeroBytes + Lane::kScratchBytes); }

  Taken take();

 private:
  std::vector<Lane> lanes_;
  void* answers_ = nullptr;
  std::mutex mutex_;
  std::condition_variable returned_;
};

}  // namespace ninefold::cuda
