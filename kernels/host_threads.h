#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>

namespace ninefold {

struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// The host's threads that a back end was given. Calls may nest, and may come from any thread.
class HostThreads {
 public:
  /// Up to `callers` threads may call at once without waiting for room.
  explicit HostThreads(int count, int callers = 1);

  [[nodiscard]] int count() const { return count_; }

  /// Splits [0, total) among the threads, in no fixed way, but never under half of `least` a piece.
  void share(std::int64_t total, const std::function<void(Range)>& body,
             std::int64_t least = 1) const;
  /// The same, with `body(i)` for each item.
  template <class Body>
  void each(std::int64_t total, const Body& body, std::int64_t least = 1) const {
    const auto piece = [&](Range range) {
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        body(i);
      }
    };
    share(total, piece, least);
  }
  /// Runs them side by side, each to its end. Of their exceptions, the first in the list is thrown.
  void together(std::initializer_list<std::function<void()>> tasks) const;
  /// Returns at once. The task runs when a thread is idle, which may be never, and must not throw.
  void when_idle(std::function<void()> task) const;
  /// Confines a task's own parallel loops to these threads.
  void within(const std::function<void()>& task) const;

 private:
  struct Arena;
  int count_;
  std::shared_ptr<Arena> arena_;
};

}  // namespace ninefold
