#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>

namespace ninefold {

/// Cuts buffers from large blocks, and keeps what comes back, since mapping memory costs more than
/// the kernel that fills it. It never reads the memory. Any thread may call.
class Arena {
 public:
  static constexpr std::size_t kAlignment = 512;

  struct Source {
    std::size_t least_bytes = 0;                  ///< Of a block.
    std::function<void*(std::size_t)> get_block;  ///< Null if there is no room.
    std::function<void(void*, std::size_t)> free_block;
  };

  explicit Arena(Source source) : source_(std::move(source)) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  /// Null if there is no room.
  void* take(std::size_t bytes);
  void give_back(void* memory, std::size_t bytes);
  /// What it holds that is not in use.
  [[nodiscard]] std::size_t spare_bytes() const;

 private:
  using Spans = std::map<std::byte*, std::size_t>;

  Spans::iterator grow(std::size_t bytes);

  Source source_;
  mutable std::mutex mutex_;
  Spans blocks_;
  Spans spare_;  ///< None crosses from one block into the next.
};

}  // namespace ninefold
