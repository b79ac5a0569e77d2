// Floats as small whole numbers. Highway compiles this file once for each instruction set.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/narrowing.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ninefold::cpu::HWY_NAMESPACE {
namespace {

template <class Whole>
bool narrow_as(std::span<const float> values, Whole* __restrict out) {
  constexpr std::size_t kRun = 2048;  // Between looks at whether it has failed.
  // Added to a small whole number, this leaves the number in the sum's low bits.
  constexpr float kRounder = 0x1.8p23F;
  for (std::size_t begin = 0; begin < values.size(); begin += kRun) {
    std::uint32_t changed = 0;
    for (std::size_t i = begin; i < std::min(begin + kRun, values.size()); ++i) {
      const auto whole = static_cast<Whole>(std::bit_cast<std::uint32_t>(values[i] + kRounder));
      out[i] = whole;
      changed |= std::bit_cast<std::uint32_t>(static_cast<float>(whole)) ^
                 std::bit_cast<std::uint32_t>(values[i]);
    }
    if (changed != 0) {
      return false;
    }
  }
  return true;
}

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): simd.cpp declares it.
bool narrow_to(int width, std::span<const float> values, void* out) {
  return width == 1 ? narrow_as(values, static_cast<std::uint8_t*>(out))
                    : narrow_as(values, static_cast<std::int16_t*>(out));
}

}  // namespace ninefold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
