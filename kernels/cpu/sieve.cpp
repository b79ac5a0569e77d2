// The first test of peaks. Highway compiles this file once for each instruction set.

#include <algorithm>

#include "kernels/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/sieve.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ninefold::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Lists the columns that reach the bar, their neighbours along x, and those in dilation. All lie
/// in the same order, and so are compared a vector at a time.
int sift_lines(const Sieve& sieve, Sieve::Passed& passed) {
  const FitnessView& fitness = sieve.fitness;
  const auto count =
      static_cast<int>(std::min<std::int64_t>(Sieve::kLength, fitness.column_count - sieve.first));
  const float* scores = fitness.scores + sieve.row * fitness.column_count + sieve.first;
  const float* gaps = sieve.gaps + sieve.first;
  const float bar = sieve.bar;
  std::array<float, Sieve::kLength> rivals;  // NOLINT(*-member-init): filled next.
  rivals[0] = rivals[count - 1] = bar;
  for (int i = 1; i + 1 < count; ++i) {
    const float before = scores[i - 1] - gaps[i - 1];
    const float after = scores[i + 1] - gaps[i];
    const float rival = before > after ? before : after;
    rivals[i] = rival > bar ? rival : bar;
  }
  const NeighbourView& dilations = fitness.dilations;
  const std::int64_t dilation = sieve.row % dilations.count;
  for (const int next : std::span(dilations.table + dilation * dilations.width, dilations.width)) {
    for (int i = 0; i < (next < 0 ? 0 : count); ++i) {
      const float rival = scores[(next - dilation) * fitness.column_count + i];
      rivals[i] = rival > rivals[i] ? rival : rivals[i];
    }
  }
  const hn::ScalableTag<float> floats;
  const hn::ScalableTag<std::int32_t> words;
  int length = 0;
  for (int i = 0; i < count; i += hn::MaxLanes(floats)) {
    const auto passes = hn::And(
        hn::FirstN(floats, count - i),
        hn::Ge(hn::LoadN(floats, scores + i, count - i), hn::LoadN(floats, &rivals[i], count - i)));
    length += static_cast<int>(hn::CompressStore(
        hn::Iota(words, sieve.first + i), hn::RebindMask(words, passes), words, &passed[length]));
  }
  return length;
}

}  // namespace

// Most of what is left has a higher neighbour along y or z. A branch for each would be
// unforeseeable.
int sift(const Sieve& sieve, Sieve::Passed& passed) {  // NOLINT(misc-use-internal-linkage)
  const FitnessView fitness = sieve.fitness;
  const float* scores = fitness.scores + sieve.row * fitness.column_count;
  const Int3 last = fitness.box - Int3{1, 1, 1};
  int length = 0;
  for (const int column : std::span(passed).first(sift_lines(sieve, passed))) {
    const auto [x, y, z] = sieve.cell_of(column);
    int higher = 0;
    for (const Int3 cell : {Int3{x, std::max(y - 1, 0), z}, Int3{x, std::min(y + 1, last.y), z},
                            Int3{x, y, std::max(z - 1, 0)}, Int3{x, y, std::min(z + 1, last.z)}}) {
      const int next = fitness.column_within(cell);
      higher += (next >= 0 ? 1 : 0) & (scores[std::max(next, 0)] > scores[column] ? 1 : 0);
    }
    passed[length] = column;
    length += higher == 0 ? 1 : 0;
  }
  return length;
}

}  // namespace ninefold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
