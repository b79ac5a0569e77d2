#include <algorithm>

#include "kernels/cuda/context.cuh"

namespace ninefold::cuda {

LanePool::LanePool(cudaStream_t main, int most, std::byte* memory) : lanes_(most) {
  check(cudaHostAlloc(&answers_, most * Lane::kAnswerBytes, cudaHostAllocMapped), "pinning memory");
  cudaMemsetAsync(memory, 0, bytes_for(most), main);  // The first launch reports any error.
  lanes_.front().stream = main;
  for (int i = 0; i < most; ++i) {
    lanes_[i].zeros = memory + bytes_for(i);
    lanes_[i].scratch = lanes_[i].zeros + Lane::kZeroBytes;
    lanes_[i].answer = static_cast<std::uint32_t*>(answers_) + i * Lane::kAnswerBytes / 4;
  }
}

LanePool::~LanePool() {
  for (const Lane& lane : std::span(lanes_).subspan(1)) {
    if (lane.stream != nullptr) {
      cudaStreamSynchronize(lane.stream);
      cudaStreamDestroy(lane.stream);
      cudaEventDestroy(lane.caught_up);
    }
  }
  cudaFreeHost(answers_);
}

LanePool::Taken LanePool::take() {
  std::unique_lock lock(mutex_);
  const auto first_free = [&] { return std::ranges::find(lanes_, false, &Lane::is_taken); };
  returned_.wait(lock, [&] { return first_free() != lanes_.end(); });
  Taken lane(&*first_free(), [this](Lane* held) {
    const std::scoped_lock relock(mutex_);
    held->is_taken = false;
    returned_.notify_one();
  });
  lane->is_taken = true;
  lock.unlock();
  if (lane->stream == nullptr) {
    check(cudaStreamCreateWithFlags(&lane->stream, cudaStreamNonBlocking), "creating a stream");
    cudaEventCreateWithFlags(&lane->caught_up, cudaEventDisableTiming);  // A failure shows next.
  }
  return lane;
}

}  // namespace ninefold::cuda
