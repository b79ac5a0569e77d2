#include "pipeline/apply/frames_ahead.h"

#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <algorithm>
#include <deque>
#include <utility>

namespace ninefold {
namespace {

class FrameInHand {
 public:
  FrameInHand(const FrameMaker& make, std::int64_t index, io::Voxels stored)
      : index_(index), voxels_(std::move(stored)) {
    task_.run([this, &make] {
      try {
        voxels_ = make(index_, voxels_);
      } catch (...) {
        failure_ = std::current_exception();
      }
    });
  }
  FrameInHand(const FrameInHand&) = delete;
  FrameInHand& operator=(const FrameInHand&) = delete;
  ~FrameInHand() { task_.wait(); }

  [[nodiscard]] std::int64_t index() const { return index_; }
  io::Voxels made() {
    task_.wait();
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    return voxels_;
  }

 private:
  std::int64_t index_;
  io::Voxels voxels_;
  std::exception_ptr failure_;
  tbb::task_group task_;
};

struct FramesAhead {
  io::FrameSource stored;
  FrameMaker make;
  std::deque<FrameInHand> in_hand = {};  ///< Consecutive.
};

}  // namespace

std::int64_t frames_at_once(std::int64_t voxel_count) {
  constexpr std::int64_t kMostVoxels = 1 << 23;
  // While the caller makes a frame itself, it hands out none, so the others need some in store.
  return std::clamp<std::int64_t>(kMostVoxels / voxel_count, 1,
                                  2 * tbb::this_task_arena::max_concurrency() - 1);
}

io::FrameSource frames_ahead(io::FrameSource stored, FrameMaker make, std::int64_t count,
                             std::int64_t at_once) {
  const auto own = std::make_shared<FramesAhead>(std::move(stored), std::move(make));
  return [own, count, at_once](std::int64_t index) {
    std::deque<FrameInHand>& in_hand = own->in_hand;
    while (!in_hand.empty() && in_hand.front().index() != index) {
      in_hand.pop_front();
    }
    for (std::int64_t next = index + std::ssize(in_hand); next < std::min(index + at_once, count);
         ++next) {
      in_hand.emplace_back(own->make, next, own->stored(next));
    }
    return in_hand.front().made();
  };
}

}  // namespace ninefold
