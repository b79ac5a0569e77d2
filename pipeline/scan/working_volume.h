#pragma once

// The reduced copies of a scan that the scores read.

#include <mutex>
#include <vector>

#include "kernels/lazy.h"
#include "pipeline/scan/prepared_scan.h"

namespace ninefold {

struct WorkingImage {
  Grid grid;
  Volume volume;
};

struct WorkingFeatures {
  Grid grid;
  Buffer<Feature> features;

  [[nodiscard]] FeatureView view() const;
};

/// The part of the field of view that lies within `margin_mm` of the foreground's box.
IndexBox around_foreground(const PreparedScan& scan, double margin_mm);
/// The part of the field of view that lies within `margin_mm` of a box in the same indices. If
/// there is none, the nearest voxel.
IndexBox around(const PreparedScan& scan, const IndexBox& box, double margin_mm);

/// The region's windowed intensities, smoothed by `sigma_mm`, with voxels of `pitch_mm` along the
/// scan's own axes. Different regions share one lattice. Along the axes `out_of_step` it is instead
/// a little finer than the scan's own, and drifts against it.
WorkingImage smooth_image(Backend& backend, const PreparedScan& scan, const IndexBox& region,
                          const Vector3& pitch_mm, double sigma_mm,
                          const std::array<bool, 3>& out_of_step = {});

/// Which edges the features see before they are smoothed to the step.
enum class Detail : std::uint8_t {
  plain,
  fine,   ///< Narrower ones too.
  faint,  ///< Weaker ones too, such as a PET's away from its hot spots.
};

/// Orientation features for samples `step_mm` apart.
WorkingFeatures orientation_features(Backend& backend, const PreparedScan& scan,
                                     const IndexBox& region, double step_mm, Detail detail);

/// Keeps the features that one registration used last, since several stages read the same ones. Any
/// thread may ask.
class FeatureCache {
 public:
  explicit FeatureCache(Backend& backend) : backend_(&backend) {}
  WorkingFeatures operator()(const PreparedScan& scan, IndexBox region, double step_mm,
                             Detail detail = Detail::plain);

 private:
  struct Entry {
    std::uint64_t scan = 0;
    IndexBox region;
    double step_mm = 0;
    Detail detail = Detail::plain;
    std::shared_ptr<const Lazy<WorkingFeatures>> features;
    std::int64_t voxels = 0;  ///< Once they are made.
  };
  Backend* backend_;
  std::mutex mutex_;
  std::vector<Entry> entries_;  ///< The longest unused first.
};

/// Values at points that `world_from_point` places.
std::vector<float> values_at(Backend& backend, const WorkingImage& image,
                             const Affine& world_from_point, std::vector<Float3> points);
/// Features at the nodes of a lattice.
Buffer<Feature> features_on(Backend& backend, const WorkingFeatures& features,
                            const Affine& world_from_node, Int3 size, Int3 origin = {});

/// Places about `step_mm` apart over the region and within the mask, as offsets from `origin_mm`.
Scatter scatter_over(const PreparedScan& scan, const IndexBox& region, double step_mm,
                     const Vector3& origin_mm);
/// Those places, on the host.
std::vector<Float3> scatter_points(const PreparedScan& scan, const IndexBox& region, double step_mm,
                                   const Vector3& origin_mm);
/// The step at which `scatter_points` gives about `count` points before masking.
double step_for_count(const PreparedScan& scan, const IndexBox& region, double count);

}  // namespace ninefold
