#pragma once

// The CPU's inner loops, compiled for several instruction sets. Each call does one thread's share.

#include <cstdint>
#include <span>

#include "kernels/backend.h"
#include "kernels/cpu/packed_product.h"

namespace ninefold::cpu {

struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

struct Simd {
  const char* name;
  std::int64_t panel_width;

  /// Fills the fitness rows in `rows`. `scratch` holds them packed, rounded up to whole groups.
  void (*product)(const ProductJob&, const PackedProduct&, Range rows, std::uint32_t* scratch);
  void (*direct)(const DirectJob&, Range candidates);
  /// Lines count through blocks x outputs, or through the blocks alone if along rows.
  void (*filter)(const FilterJob&, const Taps&, Range lines);
  void (*convolve)(const ConvolveJob&, Range rows);
  void (*resample)(const ResampleJob&, Range rows);
  void (*orient)(const OrientJob&, Range rows);
  void (*sample_patches)(const SamplePatchesJob&, Range patches);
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
