#include "pipeline/scan/working_volume.h"

#include <algorithm>
#include <cmath>

#include "transforms/narrow.h"

namespace ninefold {
namespace {

Grid regridded(const Grid& grid, const std::array<Positions, 3>& at) {
  const Vector3 step(at[0].step, at[1].step, at[2].step);
  return {{at[0].count, at[1].count, at[2].count},
          grid.world_from_index *
              affine_from(step.asDiagonal(), {at[0].first, at[1].first, at[2].first})};
}

}  // namespace

FeatureView WorkingFeatures::view() const { return {features.data(), narrow(grid.size)}; }

IndexBox around(const PreparedScan& scan, const IndexBox& box, double margin_mm) {
  const Vector3 margin = margin_mm * scan.grid().spacing_mm().cwiseInverse();
  const Vector3 last = widen(narrow(scan.grid().size)) - Vector3::Ones();
  const auto inside = [&](const Vector3& index) -> Vector3 {
    return index.cwiseMax(0).cwiseMin(last);
  };
  return {inside(box.min() - margin), inside(box.max() + margin)};
}

IndexBox around_foreground(const PreparedScan& scan, double margin_mm) {
  return around(scan, scan.anatomy().bounds, margin_mm);
}

WorkingImage smooth_image(Backend& backend, const PreparedScan& scan, const IndexBox& region,
                          const Vector3& pitch_mm, double sigma_mm,
                          const std::array<bool, 3>& out_of_step) {
  constexpr double kDrift = 0.854;
  const Vector3 spacing = scan.grid().spacing_mm();
  std::array<Positions, 3> at;
  VolumeTaps taps;
  for (int axis = 0; axis < 3; ++axis) {
    // A whole number of steps spans the field of view, so that its borders stay where they are.
    const int size = static_cast<int>(scan.grid().size[axis]);
    const double pitch = out_of_step[axis] ? kDrift * spacing[axis] : pitch_mm[axis];
    const double steps = std::max(1.0, std::round((size - 1) * spacing[axis] / pitch));
    const double step = size > 1 ? (size - 1) / steps : 1;
    const double first = std::floor(region.min()[axis] / step + 1e-6);
    const double last = std::ceil(region.max()[axis] / step - 1e-6);
    at[axis] = {.first = first * step,
                .step = step,
                .count = std::max(static_cast<int>(last - first) + 1, 2)};
    taps[axis] = out_of_step[axis]
                     ? sinc_taps(size, at[axis])
                     : gaussian_taps(size, at[axis], sigma_mm / spacing[axis], Border::replicate);
  }
  return {regridded(scan.grid(), at),
          filter_volume(backend, scan.voxels(), taps, scan.anatomy().window)};
}

WorkingFeatures orientation_features(Backend& backend, const PreparedScan& scan,
                                     const IndexBox& region, double step_mm, Detail detail) {
  // All four are shares of the step. Detail finer than a long step still helps to tell a true peak
  // from the many false ones, and costs little there.
  const double image_pitch = detail == Detail::fine ? 0.3 : 0.5;
  const double image_sigma = detail == Detail::fine ? 0.2 : 0.25;
  constexpr double kFeaturePitch = 0.55;
  constexpr double kFeatureSigma = 0.5;
  const WorkingImage image = smooth_image(
      backend, scan, region, Vector3::Constant(image_pitch * step_mm), image_sigma * step_mm);
  std::array<Positions, 3> at;
  VolumeTaps taps;
  for (int axis = 0; axis < 3; ++axis) {
    const double spacing = image.grid.spacing_mm()[axis];
    const int count = static_cast<int>(image.grid.size[axis]);
    const double sigma = kFeatureSigma * step_mm / spacing;
    const double step = kFeaturePitch * step_mm / spacing;
    const double margin = gaussian_reach(sigma) + 0.01;  // So that the outermost voxels are zero.
    at[axis] = {.first = -margin,
                .step = step,
                .count = static_cast<int>(std::ceil((count - 1 + 2 * margin) / step)) + 1};
    taps[axis] = gaussian_taps(count, at[axis], sigma, Border::zero);
  }
  WorkingFeatures result{regridded(image.grid, at),
                         backend.allocate<Feature>(cell_count(filtered_size(taps)))};
  backend.filter(OrientJob{.image = image.volume.view(),
                           .world_from_slope = narrow_linear(
                               image.grid.world_from_index.linear().inverse().transpose()),
                           .mask = scan.mask_on(image.grid),
                           .faint_share = detail == Detail::faint ? 0.1F : 0.3F,
                           // Above float's rounding noise.
                           .least_faint = static_cast<float>(1e-4 / image.grid.spacing_mm().mean()),
                           .out = result.features.data()},
                 taps);
  return result;
}

WorkingFeatures FeatureCache::operator()(const PreparedScan& scan, IndexBox region, double step_mm,
                                         Detail detail) {
  // Requests that differ only by rounding become one, so that no result depends on what is held.
  const auto rounded = [](const Vector3& index) -> Vector3 {
    return (1024 * index).array().round() / 1024;
  };
  region = {rounded(region.min()), rounded(region.max())};
  step_mm = static_cast<float>(step_mm);
  constexpr std::int64_t kMostVoxels = 2'000'000;  // Holds the finer levels of two heads.
  std::unique_lock lock(mutex_);
  const auto known = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.scan == scan.serial() && entry.detail == detail && entry.step_mm == step_mm &&
           entry.region.isApprox(region, 0);
  });
  if (known != entries_.end()) {
    std::rotate(known, known + 1, entries_.end());
  } else {
    std::int64_t voxels = 0;
    for (const Entry& entry : entries_) {
      voxels += entry.voxels;
    }
    for (; voxels > kMostVoxels; entries_.erase(entries_.begin())) {
      voxels -= entries_.front().voxels;
    }
    entries_.push_back({scan.serial(), region, step_mm, detail,
                        std::make_shared<const Lazy<WorkingFeatures>>([=, this, &scan] {
                          return orientation_features(*backend_, scan, region, step_mm, detail);
                        })});
  }
  const auto wanted = entries_.back().features;
  lock.unlock();
  WorkingFeatures made;
  try {
    made = wanted->get();
  } catch (...) {  // Memory may be free again when they are next wanted.
    lock.lock();
    std::erase_if(entries_, [&](const Entry& entry) { return entry.features == wanted; });
    throw;
  }
  lock.lock();
  for (Entry& entry : entries_) {
    entry.voxels = entry.features == wanted ? made.features.size : entry.voxels;
  }
  return made;
}

std::vector<float> values_at(Backend& backend, const WorkingImage& image,
                             const Affine& world_from_point, std::vector<Float3> points) {
  const Buffer<const Float3> shared = backend.upload(std::move(points));
  const Buffer<float> values = backend.allocate<float>(shared.size);
  backend.map(SampleJob{image.volume.view(),
                        narrow(image.grid.world_from_index.inverse() * world_from_point),
                        shared.data(), shared.size, values.data()});
  return backend.download(values);
}

Buffer<Feature> features_on(Backend& backend, const WorkingFeatures& features,
                            const Affine& world_from_node, Int3 size, Int3 origin) {
  Buffer<Feature> values = backend.allocate<Feature>(cell_count(size));
  backend.map(SampleFeaturesJob{features.view(),
                                narrow(features.grid.world_from_index.inverse() * world_from_node),
                                size, values.data(), origin});
  return values;
}

Scatter scatter_over(const PreparedScan& scan, const IndexBox& region, double step_mm,
                     const Vector3& origin_mm) {
  constexpr double kBrick = 5;
  const Vector3 extent_mm = region.sizes().cwiseProduct(scan.grid().spacing_mm());
  const Eigen::Array3d counts = (extent_mm / step_mm).array().round().max(1);
  const auto whole = [](const Eigen::Array3d& values) {
    return Int3{static_cast<int>(values.x()), static_cast<int>(values.y()),
                static_cast<int>(values.z())};
  };
  const Affine world_from_cell =
      scan.grid().world_from_index *
      affine_from(region.sizes().cwiseQuotient(counts.matrix()).asDiagonal(), region.min());
  return {whole(counts), whole((counts / (counts / kBrick).ceil()).ceil()),
          narrow(shift_by(-origin_mm) * world_from_cell), scan.mask_on({{}, world_from_cell})};
}

std::vector<Float3> scatter_points(const PreparedScan& scan, const IndexBox& region, double step_mm,
                                   const Vector3& origin_mm) {
  Scatter places = scatter_over(scan, region, step_mm, origin_mm);
  places.mask.volume = scan.host_mask_on(scan.grid()).volume;
  std::vector<Float3> points;
  for (std::int64_t i = 0; i < places.count(); ++i) {
    if (const auto [point, is_used] = places[i]; is_used) {
      points.push_back(point);
    }
  }
  return points;
}

double step_for_count(const PreparedScan& scan, const IndexBox& region, double count) {
  // An axis shorter than the step still takes one point, which leaves fewer for the others.
  Vector3 extent = region.sizes().cwiseMax(1).cwiseProduct(scan.grid().spacing_mm());
  std::sort(extent.begin(), extent.end());
  return std::max({std::cbrt(extent.prod() / count), std::sqrt(extent[1] * extent[2] / count),
                   extent[2] / count});
}

}  // namespace ninefold
