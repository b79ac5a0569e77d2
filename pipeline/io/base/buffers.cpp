#include "pipeline/io/base/buffers.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>
#include <new>

namespace ninefold::io {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20U;
constexpr std::size_t kLeastReusedBytes = std::size_t{256} << 10U;
constexpr std::size_t kMostIdleBytes = std::size_t{64} << 20U;

struct Buffer {
  explicit Buffer(std::size_t size)
      : bytes(size), start(static_cast<std::byte*>(::operator new(size, alignment()))) {
    if (is_huge()) {
      madvise(start, size, MADV_HUGEPAGE);
    }
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { ::operator delete(start, alignment()); }

  /// Huge pages take most of the cost out of touching it for the first time.
  [[nodiscard]] bool is_huge() const { return bytes >= 2 * kHugePage; }
  [[nodiscard]] std::align_val_t alignment() const {
    return std::align_val_t{is_huge() ? kHugePage : 64};
  }

  std::size_t bytes;
  std::byte* start;
};

using Buffers = std::list<Buffer>;

struct Spares {
  std::mutex mutex;
  std::weak_ptr<Buffers> idle;  ///< The latest first.
};

/// Never destroyed, since an image may outlive the statics.
Spares& spares() {
  static Spares* const made = [] {
    const auto unlock = [] { spares().mutex.unlock(); };
    pthread_atfork([] { spares().mutex.lock(); }, unlock, unlock);
    return new Spares;
  }();
  return *made;
}

/// Moves one to `taken`. If none fits, the memory is about to grow, and the oldest go instead.
void take_spare(std::size_t bytes, Buffers& taken) {
  Buffers dropped;  // They are freed once the lock is released.
  const std::scoped_lock lock(spares().mutex);
  if (const auto idle = spares().idle.lock()) {
    if (const auto fit = std::ranges::find(*idle, bytes, &Buffer::bytes); fit != idle->end()) {
      taken.splice(taken.end(), *idle, fit);
      return;
    }
    std::size_t kept = 0;
    const auto is_beyond = [&](const Buffer& buffer) {
      kept += buffer.bytes;
      return kept > kMostIdleBytes;
    };
    dropped.splice(dropped.end(), *idle, std::ranges::find_if(*idle, is_beyond), idle->end());
  }
}

}  // namespace

std::shared_ptr<std::byte> allocate_buffer(std::size_t bytes) {
  if (bytes < kLeastReusedBytes) {
    const auto own = std::make_shared<const Buffer>(bytes);
    return {own, own->start};
  }
  // Sixteen sizes to a doubling, so that a cohort's scans share them.
  const std::size_t step = std::bit_floor(bytes) / 16;
  const std::size_t size = (bytes + step - 1) / step * step;
  const auto own = std::make_shared<Buffers>();
  take_spare(size, *own);
  if (own->empty()) {
    own->emplace_back(size);
  }
  return {own->front().start, [own](std::byte*) {
            Buffers leaving = std::move(*own);
            const std::scoped_lock lock(spares().mutex);
            if (const auto idle = spares().idle.lock()) {
              idle->splice(idle->begin(), leaving);
            }
          }};
}

std::shared_ptr<void> reusing_buffers() {
  const std::scoped_lock lock(spares().mutex);
  std::shared_ptr<Buffers> idle = spares().idle.lock();
  if (!idle) {
    idle = std::make_shared<Buffers>();
    spares().idle = idle;
  }
  return idle;
}

}  // namespace ninefold::io
