#pragma once

// The CPU's inner loops, compiled for several instruction sets. Each call does one thread's share.

#include <cstdint>
#include <span>

#include "kernels/backend.h"
#include "kernels/cpu/narrowing.h"
#include "kernels/cpu/packed_product.h"
#include "kernels/cpu/peaks.h"

namespace ninefold::cpu {

/// One thread's rows, as they are sampled and then packed.
struct ProductScratch {
  std::vector<Feature> values;
  std::vector<std::uint32_t> words;
  std::vector<PackedProduct::Units> units;
  std::vector<float*> outputs;
};

struct ProductLoops {
  std::int64_t panel_width;
  void (*pack_panel)(const ProductJob&, const PackedProduct&, std::int64_t panel);
  /// Scores these folded rows, which stand for `parts` rows of the fitness each.
  void (*score)(const ProductJob&, const PackedProduct&, Range rows, ProductScratch&);
};

/// Some of a filter's output: these rows of these planes.
struct Strip {
  Range rows;
  Range planes;
};

struct FilterLoops {
  void (*volume)(const FilterJob&, const VolumeTaps&, const Strip&);
  void (*probe)(const OrientJob&, Range probes, Float3* out);
  void (*features)(const OrientJob&, float faint_gradient, const VolumeTaps&, const Strip&);
};

struct StencilLoops {
  void (*convolve)(const ConvolveJob&, Range rows);
  void (*resample)(const ResampleJob&, Range rows);
};

struct BlockLoops {
  void (*slopes)(const SlopesJob&, Range rows);
  void (*average)(const AverageJob&, Range rows);
  BlockSums (*fit)(const BlockFitJob&, const BlockFitJob::Pose&, Range blocks);
};

struct FeatureLoops {
  void (*scatter)(const ScatterFeaturesJob&, Range places);
  void (*sample)(const SampleFeaturesJob&, Range rows);
  void (*cell_shifts)(const CellShiftJob&, Range cells);
  OrientationJob::Sums (*orientation)(const OrientationJob&, const OrientationJob::Pose&, Range);
};

struct PatchLoops {
  void (*sample)(const SamplePatchesJob&, Range);
  void (*each)(const EachPatchJob&, Range);
  PatchSums (*correlation)(const CorrelationJob&, const PatchPose&, Range);
  HistogramSlopeJob::Sums (*histogram_slope)(const HistogramSlopeJob&,
                                             const HistogramSlopeJob::Pose&, Range);
  PullMomentsJob::Sums (*pull_moments)(const PullMomentsJob&, const PatchPose&, Range);
  /// Adds to the counts. It takes at most 1024 patches, and keeps their samples by their indices.
  void (*histogram)(const PatchSet&, const PatchPose&, Range, PatchSamples* keep,
                    std::uint64_t* counts);
};

struct Simd {
  const char* name;
  ProductLoops product;
  FilterLoops filter;
  StencilLoops stencils;
  BlockLoops blocks;
  void (*sweep)(const SweepJob&, Range rows);
  void (*direct)(const DirectJob&, Range candidates);
  FeatureLoops features;
  PatchLoops patches;
  Sift sift;
  Narrow narrow;
};

/// The loops for the best instruction set that this processor has.
Simd best_simd();
/// The loops for each set that it has, best first.
std::vector<Simd> supported_simd();

std::unique_ptr<Backend> make_backend(int threads, const Simd& simd);

}  // namespace ninefold::cpu
