#include <atomic>
#include <set>
#include <thread>
#include <utility>

#include "kernels/arena.h"
#include "kernels/cpu/memory.h"
#include "kernels/cpu/narrowing.h"
#include "kernels/lazy.h"
#include "tests/support/backends.h"

namespace ninefold::testing {
namespace {

/// Blocks that lie end to end, as a driver's may, up to a limit.
struct Shelf {
  static constexpr std::size_t kBlock = 4096;
  std::vector<std::byte> memory = std::vector<std::byte>(8 * kBlock);
  std::size_t used = 0;
  int held = 0;

  Arena::Source source() {
    const auto get = [this](std::size_t bytes) -> void* {
      if (used + bytes > memory.size()) {
        return nullptr;
      }
      ++held;
      return &memory[std::exchange(used, used + bytes)];
    };
    return {kBlock, get, [this](void*, std::size_t) { --held; }};
  }
};

TEST(Arena, JoinsWhatComesBackWithinABlockOnly) {
  Shelf shelf;
  {
    Arena arena(shelf.source());
    std::vector<void*> pieces(8);
    std::ranges::generate(pieces, [&] { return arena.take(1000); });
    EXPECT_EQ(shelf.held, 2);
    EXPECT_EQ(std::set(pieces.begin(), pieces.end()).size(), pieces.size());
    for (const int i : {1, 3, 2, 7, 0, 4, 6, 5}) {
      arena.give_back(pieces[i], 1000);
    }
    EXPECT_EQ(arena.spare_bytes(), 2 * Shelf::kBlock);
    EXPECT_EQ(arena.take(Shelf::kBlock), shelf.memory.data());
    // The idle block is too small, and makes way.
    EXPECT_EQ(arena.take(2 * Shelf::kBlock), &shelf.memory[2 * Shelf::kBlock]);
    EXPECT_EQ(shelf.held, 2);
    EXPECT_EQ(arena.take(5 * Shelf::kBlock), nullptr);
  }
  EXPECT_EQ(shelf.held, 0);
}

using Transfers = OnBackend;
INSTANTIATE_TEST_SUITE_P(Kernels, Transfers, both_devices(), backend_label);

TEST_P(Transfers, KeepEveryByteAtAnySize) {
  for (const std::int64_t count : {0, 1, 16385, 1 << 18, 2'500'001}) {
    const std::vector<float> values = random_values(count, 1);
    EXPECT_EQ(backend().download(backend().upload(values)), values);
  }
}

TEST_P(Transfers, KeepEveryBitOfWholeNumbersAndOfWhatIsNearlyOne) {
  constexpr std::size_t kCount = 700'001;
  for (const float odd : {255.F, 256.F, -1.F, -32768.F, 32768.F, 0.5F, -0.F, 1e30F, NAN}) {
    std::vector<float> values(kCount);
    std::ranges::generate(values, [i = 0]() mutable { return static_cast<float>(i++ % 251); });
    values[300'000] = values.back() = odd;
    const std::vector<float> back = backend().download(backend().upload(values));
    EXPECT_TRUE(
        std::ranges::equal(std::as_bytes(std::span(back)), std::as_bytes(std::span(values))))
        << odd;
  }
}

TEST(Narrowing, TakesOnlyWhatComesBackTheSame) {
  const cpu::Narrow narrow_to = cpu::best_narrow();
  std::array<std::int16_t, 3> out{};
  const auto least_width = [&](float value) {
    const std::array values{0.F, 7.F, value};
    return narrow_to(1, values, out.data()) ? 1 : narrow_to(2, values, out.data()) ? 2 : 4;
  };
  for (const float value : {32768.F, -32769.F, 65543.F, 0.5F, -0.F, 1e30F, INFINITY, NAN}) {
    EXPECT_EQ(least_width(value), 4) << value;
  }
  EXPECT_EQ(least_width(255), 1);
  EXPECT_EQ(least_width(256), 2);
  EXPECT_EQ(least_width(-32768), 2);
  EXPECT_EQ(out, (std::array<std::int16_t, 3>{0, 7, -32768}));
}

TEST(CpuMemory, GivesALaterPieceOfWorkTheBlockThatItKept) {
  cpu::Memory memory;
  const auto buffer = [&] {
    const std::shared_ptr<void> work = memory.reusing();
    return std::static_pointer_cast<char>(memory.allocate(4 << 20));
  };
  buffer();
  *buffer() = 'a';
  const std::shared_ptr<char> kept = buffer();
  EXPECT_EQ(*kept, 'a');
  EXPECT_NE(buffer(), kept);
}

TEST(Lazy, IsMadeOnceWhoeverAsksAndByNoThreadUnlessOneIsGiven) {
  const HostThreads host(4);
  std::atomic<int> made = 0;
  const Lazy<int> value([&] { return ++made; }, &host);
  host.each(16, [&](std::int64_t) { EXPECT_EQ(value.get(), 1); });
  {
    const Lazy<int> unwanted([&] { return ++made; });
  }
  EXPECT_EQ(made, 1);
  const Lazy<int> broken([]() -> int { throw std::range_error("no"); }, &host);
  EXPECT_THROW(std::ignore = broken.get(), std::range_error);
}

TEST(Lazy, NeitherHangsNorOutlivesItselfAmongMoreCallersThanThreads) {
  const HostThreads host(2);
  const auto call = [&] {
    for (int round = 0; round < 300; ++round) {
      std::atomic<int> count = 0;
      const auto add = [&] {
        host.each(8, [&](std::int64_t) { ++count; });
        return count.load();
      };
      const Lazy<int> first(add, &host);
      int last = 0;
      {
        const Lazy<int> dropped([&] { return last = first.get(); }, &host);
        EXPECT_EQ(first.get(), 8);
      }
      EXPECT_TRUE(last == 0 || last == 8);
    }
  };
  std::vector<std::jthread> callers(6);
  std::ranges::generate(callers, [&] { return std::jthread(call); });
}

TEST(HostThreads, FinishEveryTaskAndThrowTheFirstInTheList) {
  bool has_run = false;
  EXPECT_THROW(
      HostThreads(2).together({[] { throw std::range_error("first"); },
                               [] { throw std::logic_error("second"); }, [&] { has_run = true; }}),
      std::range_error);
  EXPECT_TRUE(has_run);
}

}  // namespace
}  // namespace ninefold::testing
