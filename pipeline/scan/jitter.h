#pragma once

#include <cstdint>

#include "ninefold/geometry.h"

namespace ninefold {

/// A point of the unit cube that looks random but depends on `index` alone, so that sampling is the
/// same on every run, device and thread count.
inline Vector3 jitter(std::uint64_t index) {
  std::uint64_t bits = (index + 1) * 0x9E3779B97F4A7C15U;  // The SplitMix64 finaliser.
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  bits ^= bits >> 31U;
  const auto part = [&](unsigned shift) {
    return (static_cast<double>((bits >> shift) & 0x1FFFFFU) + 0.5) * 0x1p-21;
  };
  return {part(0), part(21), part(42)};
}

}  // namespace ninefold
