#include "kernels/host_threads.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <exception>
#include <vector>

namespace ninefold {
namespace {

/// While one lives, its thread may hold a lock, and so is not idle even if it waits.
class Busy {
 public:
  Busy() { ++depth(); }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
  Busy(Busy&&) = delete;
  Busy& operator=(Busy&&) = delete;
  ~Busy() { --depth(); }

  static int& depth() {
    thread_local int count = 0;
    return count;
  }
};

}  // namespace

struct HostThreads::Arena : tbb::task_arena {
  using task_arena::task_arena;
};

HostThreads::HostThreads(int count, int callers)
    : count_(count), arena_(std::make_shared<Arena>(count + callers - 1, callers)) {}

void HostThreads::share(std::int64_t total, const std::function<void(Range)>& body,
                        std::int64_t least) const {
  if (total <= least || count_ == 1) {
    body({0, total});
    return;
  }
  // While it waits, a thread takes up no other caller's work, which might need a lock that it
  // holds.
  const Busy busy;
  arena_->execute([&] {
    tbb::this_task_arena::isolate([&] {
      tbb::parallel_for(tbb::blocked_range<std::int64_t>(0, total, least),
                        [&](const auto& range) { body({range.begin(), range.end()}); });
    });
  });
}

void HostThreads::together(std::initializer_list<std::function<void()>> tasks) const {
  std::vector<std::exception_ptr> problems(tasks.size());
  each(std::ssize(tasks), [&](std::int64_t i) {
    try {
      tasks.begin()[i]();
    } catch (...) {
      problems[i] = std::current_exception();
    }
  });
  for (const std::exception_ptr& problem : problems) {
    if (problem) {
      std::rethrow_exception(problem);
    }
  }
}

void HostThreads::when_idle(std::function<void()> task) const {
  arena_->enqueue([task = std::move(task)] {
    if (Busy::depth() == 0) {
      const Busy busy;
      task();
    }
  });
}

void HostThreads::within(const std::function<void()>& task) const {
  const Busy busy;
  arena_->execute(task);
}

}  // namespace ninefold
