#include "pipeline/io/image/read_ahead.h"

#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

namespace ninefold::io {
namespace {

class ReadAhead {
 public:
  ReadAhead(FrameSource frames, std::int64_t count, std::int64_t depth, int threads)
      : frames_(std::move(frames)),
        count_(count),
        depth_(depth),
        wanted_(count),
        reader_([this, threads](const std::stop_token& stop) {
          tbb::task_arena(threads).execute([&] { keep_reading(stop); });
        }) {}

  Voxels take(std::int64_t index) {
    std::unique_lock lock(mutex_);
    while (!ready_.empty() && wanted_ < index) {
      ready_.pop_front();
      ++wanted_;
    }
    if (wanted_ != index) {
      ready_.clear();
      wanted_ = index;
      failure_ = nullptr;
    }
    changed_.notify_all();
    changed_.wait(lock, [&] { return !ready_.empty() || failure_; });
    if (ready_.empty()) {
      std::rethrow_exception(failure_);
    }
    Voxels frame = std::move(ready_.front());
    ready_.pop_front();
    ++wanted_;
    changed_.notify_all();
    return frame;
  }

 private:
  [[nodiscard]] std::int64_t next() const { return wanted_ + std::ssize(ready_); }

  void keep_reading(const std::stop_token& stop) {
    const auto has_work = [&] {
      return !failure_ && next() < count_ && std::ssize(ready_) < depth_;
    };
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, has_work) && !stop.stop_requested()) {
      const std::int64_t index = next();
      lock.unlock();
      Voxels frame;
      std::exception_ptr failure;
      try {
        frame = frames_(index);
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      if (index == next()) {  // Otherwise the caller has gone elsewhere.
        failure_ = failure;
        if (!failure) {
          ready_.push_back(std::move(frame));
        }
        changed_.notify_all();
      }
    }
  }

  FrameSource frames_;
  std::int64_t count_;
  std::int64_t depth_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::int64_t wanted_;
  std::deque<Voxels> ready_;    ///< From `wanted_` on.
  std::exception_ptr failure_;  ///< Of the frame after those.
  std::jthread reader_;
};

}  // namespace

FrameSource read_ahead(FrameSource frames, const ImageHeader& header) {
  const int threads = tbb::this_task_arena::max_concurrency();
  if (threads == 1 || header.frames == 1) {
    return frames;
  }
  // The method takes up to this many at once, and then leaves the file alone for a while.
  constexpr std::int64_t kMostFrames = 24;
  constexpr std::int64_t kMostVoxels = 1 << 24;
  const std::int64_t depth =
      std::clamp<std::int64_t>(kMostVoxels / header.grid.voxel_count(), 2, kMostFrames);
  const auto ahead = std::make_shared<ReadAhead>(std::move(frames), header.frames, depth, threads);
  return [ahead](std::int64_t index) { return ahead->take(index); };
}

}  // namespace ninefold::io
