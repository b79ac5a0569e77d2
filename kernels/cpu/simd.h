#pragma once

// The CPU's inner loops, compiled for several instruction sets. Each call does one thread's share.

#include <cstdint>
#include <span>

#include "kernels/backend.h"

namespace ninefold::cpu {

/// The product's operands as 16-bit integers. A row or column is the samples' first four channels,
/// then their fifth, then their energies. Columns are stored in panels, with the pairs of
/// neighbouring columns side by side, as the multiply-add instructions want them.
struct PackedProduct {
  static constexpr int kRowsAtOnce = 6;

  std::int64_t padded_samples = 0;  ///< Even.
  float scale = 0;
  std::int64_t panel_width = 0;
  const std::int16_t* panels = nullptr;

  [[nodiscard]] std::int64_t length() const { return (kChannels + 1) * padded_samples; }
  [[nodiscard]] std::int64_t place(std::int64_t sample, int channel) const {
    return channel < 4 ? 4 * sample + channel : channel * padded_samples + sample;
  }
};

struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

struct Simd {
  const char* name;
  std::int64_t panel_width;

  /// Fills the fitness rows in `rows`. `scratch` holds them packed, rounded up to whole groups.
  void (*product)(const ProductJob&, const PackedProduct&, Range rows, std::int16_t* scratch);
  void (*direct)(const DirectJob&, Range candidates);
  /// Lines count through blocks x outputs, or through the blocks alone if along rows.
  void (*filter)(const FilterJob&, const Taps&, Range lines);
  void (*convolve)(const ConvolveJob&, Range rows);
  void (*resample)(const ResampleJob&, Range rows);
  void (*orient)(const OrientJob&, Range rows);
  OrientationJob::Sums (*orientation)(const OrientationJob&, const OrientationJob::Pose&, Range);
  PatchSums (*correlation)(const CorrelationJob&, const PatchPose&, Range);
  PatchSums (*histogram_slope)(const HistogramSlopeJob&, const HistogramSlopeJob::Pose&, Range);
  void (*histogram)(const PatchSet&, const PatchPose&, Range, std::uint32_t* counts);
};

/// The loops for the best instruction set that this processor has.
Simd best_simd();
/// The loops for each set that it has, best first.
std::vector<Simd> supported_simd();

std::unique_ptr<Backend> make_backend(int threads, const Simd& simd);

}  // namespace ninefold::cpu
