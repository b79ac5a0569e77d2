#pragma once

#include <memory>
#include <mutex>

#include "kernels/arena.h"

namespace ninefold::cpu {

/// The CPU's buffers. Large ones are used again within a piece of work, and the host has its
/// memory back after it, but for one block from the second piece of work on.
class Memory {
 public:
  std::shared_ptr<void> allocate(std::size_t bytes);
  /// The piece of work lasts as long as the result.
  std::shared_ptr<void> reusing();

 private:
  struct Spare;
  std::shared_ptr<Spare> spare_;  ///< One block that outlives its arena.
  std::mutex mutex_;
  std::weak_ptr<Arena> arena_;
};

}  // namespace ninefold::cpu
