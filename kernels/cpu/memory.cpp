#include "kernels/cpu/memory.h"

#include <sys/mman.h>

#include <atomic>
#include <new>
#include <utility>

namespace ninefold::cpu {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;
/// Only the part that is used takes memory. In one block, buffers of any size can follow each
/// other.
constexpr std::size_t kBlockBytes = std::size_t{256} << 20;

/// Faulting in a large buffer 4 KiB at a time costs more than the stencil that fills it.
void* get_block(std::size_t bytes) {
  void* block = ::operator new(bytes, std::align_val_t{kHugePage}, std::nothrow);
#ifdef MADV_HUGEPAGE
  madvise(block, block != nullptr ? bytes : 0, MADV_HUGEPAGE);
#endif
  return block;
}

void free_block(void* block) { ::operator delete(block, std::align_val_t{kHugePage}); }

}  // namespace

struct Memory::Spare : std::atomic<void*> {
  Spare() : atomic(nullptr) {}
  Spare(const Spare&) = delete;
  Spare& operator=(const Spare&) = delete;
  Spare(Spare&&) = delete;
  Spare& operator=(Spare&&) = delete;
  ~Spare() { free_block(*this); }
};

std::shared_ptr<void> Memory::allocate(std::size_t bytes) {
  if (bytes < kHugePage) {
    constexpr std::align_val_t kLine{64};
    return {::operator new(bytes, kLine), [](void* held) { ::operator delete(held, kLine); }};
  }
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<Arena> arena = arena_.lock();
  void* memory = arena ? arena->take(bytes) : get_block(bytes);
  if (memory == nullptr) {
    throw std::bad_alloc();
  }
  return {memory,
          [arena, bytes](void* held) { arena ? arena->give_back(held, bytes) : free_block(held); }};
}

std::shared_ptr<void> Memory::reusing() {
  const std::scoped_lock lock(mutex_);
  // One that is used twice is likely to be used again, and clearing fresh pages is a fifth of a
  // registration on many cores.
  const std::shared_ptr<Spare> spare =
      std::exchange(spare_, spare_ ? spare_ : std::make_shared<Spare>());
  const auto get = [spare](std::size_t bytes) {
    void* kept = spare && bytes == kBlockBytes ? spare->exchange(nullptr) : nullptr;
    return kept != nullptr ? kept : get_block(bytes);
  };
  const auto free = [spare](void* block, std::size_t bytes) {
    const bool keeps = spare && bytes == kBlockBytes;
    free_block(keeps ? spare->exchange(block) : block);
  };
  auto arena = std::make_shared<Arena>(Arena::Source{kBlockBytes, get, free});
  arena_ = arena;
  return arena;
}

}  // namespace ninefold::cpu
