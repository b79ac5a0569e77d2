#pragma once

#include <cstdint>

#include "kernels/math/product.h"

namespace ninefold::cpu {

/// The product's operands as small integers, whose dot products are exact and four times as fast as
/// float's. Rounding moves a typical peak's score by about one part in a thousand.
///
/// A row or column is a list of 32-bit words. First come the channels: five words for each group of
/// four samples, one byte a sample. Then come the energies, two 16-bit samples a word. Columns are
/// stored in panels, with the words of neighbouring columns side by side.
///
/// The instructions multiply unsigned bytes by signed ones, so rows carry an offset. Its share of a
/// sum depends on the column alone, and is cancelled by the value that the sum starts from.
struct PackedProduct {
  static constexpr int kRowsAtOnce = 6;
  static constexpr std::uint32_t kRowOffset = 64;
  /// No feature is longer than sqrt(2/3), which this makes 48, or 49.2 after rounding. Without
  /// VNNI, each 16-bit sum takes two samples of a group, so it holds six groups: 12 x 49.2^2.
  static constexpr float kChannelScale = 58.75F;
  static constexpr std::int64_t kBlockWords = std::int64_t{6} * kChannels;

  PackedProduct(std::int64_t sample_count, std::int64_t width);

  std::int64_t groups;
  float energy_scale;
  std::int64_t panel_width;
  std::uint32_t* panels = nullptr;
  /// By [panel][start][column]: a 32-bit start for the whole sum, then two 16-bit ones a block.
  std::int32_t* starts = nullptr;

  [[nodiscard]] std::int64_t channel_words() const { return kChannels * groups; }
  [[nodiscard]] std::int64_t length() const { return (kChannels + 2) * groups; }
  [[nodiscard]] std::int64_t start_count() const {
    return 1 + divide_up(channel_words(), kBlockWords);
  }

  /// Writes four samples' five words and two words, each `stride` after the last.
  NINEFOLD_SHARED void pack_group(const Channels* four, std::uint32_t offset,
                                  std::uint32_t* channels, std::uint32_t* energies,
                                  std::int64_t stride) const {
    using Bits [[gnu::vector_size(32)]] = std::uint32_t;
    constexpr float kScale = kChannelScale;
    const Channels scale{kScale, kScale, kScale, kScale, kScale, energy_scale, 0, 0};
    // Adding 1.5 x 2^23 leaves the rounded value in a float's low bits.
    const Channels rounder =
        12582912.F + static_cast<float>(offset) * Channels{1, 1, 1, 1, 1, 0, 0, 0};
    const Bits a = __builtin_bit_cast(Bits, four[0] * scale + rounder);
    const Bits b = __builtin_bit_cast(Bits, four[1] * scale + rounder);
    const Bits c = __builtin_bit_cast(Bits, four[2] * scale + rounder);
    const Bits d = __builtin_bit_cast(Bits, four[3] * scale + rounder);
    const Bits bytes = (a & 255U) | (b & 255U) << 8U | (c & 255U) << 16U | d << 24U;
    for (int i = 0; i < kChannels; ++i) {
      channels[i * stride] = bytes[i];
    }
    energies[0] = ((a & 0xFFFFU) | b << 16U)[kEnergy];
    energies[stride] = ((c & 0xFFFFU) | d << 16U)[kEnergy];
  }

  void pack_panel(const ProductJob& job, std::int64_t panel) const;
};

}  // namespace ninefold::cpu
