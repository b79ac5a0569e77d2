#include "kernels/arena.h"

#include <algorithm>

namespace ninefold {
namespace {

std::size_t aligned(std::size_t bytes) {
  return (bytes + Arena::kAlignment - 1) / Arena::kAlignment * Arena::kAlignment;
}

}  // namespace

Arena::~Arena() {
  for (const auto& [block, bytes] : blocks_) {
    source_.free_block(block, bytes);
  }
}

void* Arena::take(std::size_t bytes) {
  bytes = aligned(bytes);
  const std::scoped_lock lock(mutex_);
  auto best = spare_.end();
  for (auto span = spare_.begin(); span != spare_.end(); ++span) {
    if (span->second >= bytes && (best == spare_.end() || span->second < best->second)) {
      best = span;
    }
  }
  best = best == spare_.end() ? grow(bytes) : best;
  if (best == spare_.end()) {
    return nullptr;
  }
  best->second -= bytes;
  std::byte* memory = best->first + best->second;
  if (best->second == 0) {
    spare_.erase(best);
  }
  return memory;
}

Arena::Spans::iterator Arena::grow(std::size_t bytes) {
  // Idle blocks are all too small, and would pile up as scans grow.
  std::erase_if(spare_, [&](const Spans::value_type& span) {
    const auto block = blocks_.find(span.first);
    const bool is_idle = block != blocks_.end() && block->second == span.second;
    if (is_idle) {
      source_.free_block(block->first, block->second);
      blocks_.erase(block);
    }
    return is_idle;
  });
  for (const std::size_t size : {std::max(bytes, source_.least_bytes), bytes}) {
    if (auto* block = static_cast<std::byte*>(source_.get_block(size)); block != nullptr) {
      blocks_.emplace(block, size);
      return spare_.emplace(block, size).first;
    }
  }
  return spare_.end();
}

void Arena::give_back(void* memory, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto join_next = [&](Spans::iterator span) {
    const auto next = std::next(span);
    if (next != spare_.end() && span->first + span->second == next->first &&
        !blocks_.contains(next->first)) {
      span->second += next->second;
      spare_.erase(next);
    }
  };
  const auto span = spare_.emplace(static_cast<std::byte*>(memory), aligned(bytes)).first;
  join_next(span);
  if (span != spare_.begin()) {
    join_next(std::prev(span));
  }
}

std::size_t Arena::spare_bytes() const {
  const std::scoped_lock lock(mutex_);
  std::size_t total = 0;
  for (const auto& [memory, bytes] : spare_) {
    total += bytes;
  }
  return total;
}

}  // namespace ninefold
