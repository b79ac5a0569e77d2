#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "pipeline/device/device.h"
#include "pipeline/evaluate/lattice.h"
#include "pipeline/evaluate/measures.h"
#include "pipeline/evaluate/nearest_points.h"
#include "pipeline/resample/resample.h"

namespace ninefold {
namespace {

using Index3 = Eigen::Vector3<std::int64_t>;

/// 0 for the background, and outside the image.
float label_at(const Image& image, const Index3& at) {
  const auto [nx, ny, nz] = image.grid().size;
  if (at.minCoeff() < 0 || at.x() >= nx || at.y() >= ny || at.z() >= nz) {
    return 0;
  }
  const float value = image.voxels()[at.x() + (nx * (at.y() + (ny * at.z())))];
  return std::isfinite(value) ? value : 0;
}

/// Calls `visit(label, index)`.
template <typename Visit>
void for_each_labelled(const Image& image, const Visit& visit) {
  const auto [nx, ny, nz] = image.grid().size;
  const float* value = image.voxels().data();
  for (std::int64_t k = 0; k < nz; ++k) {
    for (std::int64_t j = 0; j < ny; ++j) {
      for (std::int64_t i = 0; i < nx; ++i, ++value) {
        if (*value != 0 && std::isfinite(*value)) {
          visit(*value, Index3(i, j, k));
        }
      }
    }
  }
}

struct Body {
  std::int64_t voxels = 0;
  std::vector<Vector3> surface_mm;  ///< Those of them with a face on something else.
};

std::map<float, Body> bodies_in(const Image& image) {
  std::map<float, Body> bodies;
  for_each_labelled(image, [&](float label, const Index3& at) {
    Body& body = bodies[label];
    ++body.voxels;
    for (int face = 0; face < 6; ++face) {
      if (label_at(image, at + Index3::Unit(face / 2) * (face % 2 == 0 ? 1 : -1)) != label) {
        body.surface_mm.emplace_back(image.grid().world_from_index * at.cast<double>());
        break;
      }
    }
  });
  return bodies;
}

/// The moving labels on as much of the fixed lattice as they cover. Adds them to `labels`.
Image moved_labels(const Image& moving, const Grid& fixed, const Mapping& moving_from_fixed,
                   std::set<float>& labels) {
  Eigen::AlignedBox<std::int64_t, 3> box;
  for_each_labelled(moving, [&](float label, const Index3& at) {
    labels.insert(label);
    box.extend(at);
  });
  if (box.isEmpty()) {
    box.extend(Index3::Zero());
  }
  Grid labelled = moving.grid();
  labelled.world_from_index.translate(box.min().cast<double>());
  Eigen::Map<Index3>(labelled.size.data()) = box.sizes() + Index3::Ones();
  const Grid grid = lattice_over(fixed, labelled, moving_from_fixed);
  std::vector<float> voxels(grid.voxel_count());
  const auto backend = open_backend({.kind = Device::Kind::cpu, .index = 0, .threads = {}});
  resample_with_gaps(*backend, moving, grid, moving_from_fixed, Interpolation::label, 0, voxels);
  return {grid, std::move(voxels)};
}

/// Between the two nearest ranks, as NumPy has it.
double percentile_95(const std::vector<double>& sorted) {
  const double rank = 0.95 * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   rank - static_cast<double>(below));
}

SurfaceDistances distances_between(const Body& one, const Body& other) {
  const auto count = static_cast<double>(one.surface_mm.size() + other.surface_mm.size());
  SurfaceDistances distances;
  for (const auto& [from, to] : {std::pair(&one, &other), std::pair(&other, &one)}) {
    std::vector<double> each = nearest_distances(from->surface_mm, to->surface_mm);
    std::ranges::sort(each);
    distances.mean_mm += std::accumulate(each.begin(), each.end(), 0.0) / count;
    distances.hausdorff95_mm = std::max(distances.hausdorff95_mm, percentile_95(each));
    distances.hausdorff_mm = std::max(distances.hausdorff_mm, each.back());
  }
  return distances;
}

}  // namespace

std::vector<LabelAgreement> evaluate_labels(const Image& fixed, const Image& moving,
                                            const Affine& moving_from_fixed) {
  return measure_labels(fixed, moving, moving_from_fixed);
}

std::vector<LabelAgreement> evaluate_labels(const Image& fixed, const Image& moving,
                                            const TransformChain& moving_from_fixed) {
  return measure_labels(fixed, moving, mapping_of(moving_from_fixed));
}

std::vector<LabelAgreement> measure_labels(const Image& fixed, const Image& moving,
                                           const Mapping& moving_from_fixed) {
  std::set<float> labels;
  const Image moved = moved_labels(moving, fixed.grid(), moving_from_fixed, labels);
  const Index3 offset =
      (fixed.grid().world_from_index.inverse() * moved.grid().world_from_index.translation())
          .array()
          .round()
          .cast<std::int64_t>();
  std::map<float, std::int64_t> shared;
  for_each_labelled(fixed, [&](float label, const Index3& at) {
    shared[label] += label_at(moved, at - offset) == label ? 1 : 0;
  });
  for (const auto& [label, count] : shared) {
    labels.insert(label);
  }

  std::map<float, Body> fixed_bodies = bodies_in(fixed);
  std::map<float, Body> moved_bodies = bodies_in(moved);
  std::vector<LabelAgreement> agreements;
  for (const float label : labels) {
    const Body& one = fixed_bodies[label];
    const Body& other = moved_bodies[label];
    LabelAgreement& agreement = agreements.emplace_back();
    agreement.label = label;
    if (one.voxels > 0 && other.voxels > 0) {
      agreement.dice = 2 * double(shared[label]) / double(one.voxels + other.voxels);
      agreement.surface = distances_between(one, other);
    }
  }
  return agreements;
}

}  // namespace ninefold
