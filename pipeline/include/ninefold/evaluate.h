#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ninefold/error.h"
#include "ninefold/image.h"
#include "ninefold/warp.h"

// How good a transform is, by the measures of AAPM TG-132. Bad input throws InputError.
namespace ninefold {

/// The target registration error: from each fixed point, once transformed, to its moving one.
struct LandmarkErrors {
  double mean_mm = 0;
  double max_mm = 0;
  std::vector<double> each_mm;
};

/// Points are in LPS mm, and paired in order.
[[nodiscard]] LandmarkErrors evaluate_landmarks(std::span<const Vector3> fixed,
                                                std::span<const Vector3> moving,
                                                const Affine& moving_from_fixed);
[[nodiscard]] LandmarkErrors evaluate_landmarks(std::span<const Vector3> fixed,
                                                std::span<const Vector3> moving,
                                                const TransformChain& moving_from_fixed);

/// From the centre of each voxel on one surface to the nearest on the other, both ways.
struct SurfaceDistances {
  double mean_mm = 0;
  double hausdorff95_mm = 0;  ///< The larger of the two ways' 95th percentiles.
  double hausdorff_mm = 0;
};

struct LabelAgreement {
  double label = 0;
  double dice = 0;
  std::optional<SurfaceDistances> surface;  ///< None if one image lacks the label.
};

/// Each label but 0 and NaN, in rising order. The moving labels are resampled onto the fixed
/// image's voxels, which are continued as far as they reach.
[[nodiscard]] std::vector<LabelAgreement> evaluate_labels(const Image& fixed, const Image& moving,
                                                          const Affine& moving_from_fixed);
[[nodiscard]] std::vector<LabelAgreement> evaluate_labels(const Image& fixed, const Image& moving,
                                                          const TransformChain& moving_from_fixed);

/// How far from its start a point ends, after going there and back.
struct InverseConsistency {
  double mean_mm = 0;
  double max_mm = 0;
};

/// Over the voxels of `fixed`. `fixed_from_moving` comes from registering the other way round.
[[nodiscard]] InverseConsistency evaluate_inverse(const Grid& fixed,
                                                  const Affine& moving_from_fixed,
                                                  const Affine& fixed_from_moving);
[[nodiscard]] InverseConsistency evaluate_inverse(const Grid& fixed,
                                                  const TransformChain& moving_from_fixed,
                                                  const TransformChain& fixed_from_moving);

}  // namespace ninefold
