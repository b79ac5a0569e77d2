#include <algorithm>
#include <cmath>

#include "pipeline/evaluate/measures.h"
#include "pipeline/scan/valid_grid.h"
#include "transforms/formatted.h"

namespace ninefold {

LandmarkErrors measure_landmarks(std::span<const Vector3> fixed, std::span<const Vector3> moving,
                                 const Mapping& moving_from_fixed) {
  if (fixed.size() != moving.size() || fixed.empty()) {
    throw InputError(formatted(
        "there are {} fixed points and {} moving ones. Give at least one pair, and each point its "
        "partner",
        fixed.size(), moving.size()));
  }
  LandmarkErrors errors;
  for (std::size_t i = 0; i < fixed.size(); ++i) {
    const double mm = (moving_from_fixed(fixed[i]) - moving[i]).norm();
    if (!std::isfinite(mm)) {
      throw InputError(formatted("point {} or the transform is not finite", i + 1));
    }
    errors.each_mm.push_back(mm);
    errors.mean_mm += mm / static_cast<double>(fixed.size());
    errors.max_mm = std::max(errors.max_mm, mm);
  }
  return errors;
}

InverseConsistency measure_inverse(const Grid& fixed, const Mapping& moving_from_fixed,
                                   const Mapping& fixed_from_moving) {
  // The error is smooth, so a longer axis is sampled at this many evenly spread points.
  constexpr double kMostSamples = 128;
  const Affine world_from_index = checked(fixed).world_from_index;
  const Mapping there_and_back = fixed_from_moving * moving_from_fixed;
  const auto miss_mm = [&](const Vector3& index) {
    const Vector3 start = world_from_index * index;
    return (there_and_back(start) - start).norm();
  };
  if (!there_and_back.trend().matrix().allFinite()) {
    throw InputError("inverse consistency needs two finite transforms");
  }
  const Eigen::Array3d size = Eigen::Vector3<std::int64_t>(fixed.size.data()).cast<double>();
  const Eigen::Array3d samples = size.min(kMostSamples);
  const Eigen::Array3i count = samples.cast<int>();
  InverseConsistency errors;
  for (int i = 0; i < count.prod(); ++i) {
    const Eigen::Array3i sample(i % count.x(), i / count.x() % count.y(),
                                i / count.x() / count.y());
    const Vector3 index = (sample.cast<double>() + 0.5) * size / samples - 0.5;
    const double mm = miss_mm(index);
    errors.mean_mm += mm / samples.prod();
    errors.max_mm = std::max(errors.max_mm, mm);
  }
  const Eigen::AlignedBox3d box(Vector3::Zero(), Vector3(size - 1));
  for (int corner = 0; corner < 8; ++corner) {
    const Vector3 index = box.corner(Eigen::AlignedBox3d::CornerType(corner));
    errors.max_mm = std::max(errors.max_mm, miss_mm(index));
  }
  return errors;
}

LandmarkErrors evaluate_landmarks(std::span<const Vector3> fixed, std::span<const Vector3> moving,
                                  const Affine& moving_from_fixed) {
  return measure_landmarks(fixed, moving, moving_from_fixed);
}

InverseConsistency evaluate_inverse(const Grid& fixed, const Affine& moving_from_fixed,
                                    const Affine& fixed_from_moving) {
  return measure_inverse(fixed, moving_from_fixed, fixed_from_moving);
}

LandmarkErrors evaluate_landmarks(std::span<const Vector3> fixed, std::span<const Vector3> moving,
                                  const TransformChain& moving_from_fixed) {
  return measure_landmarks(fixed, moving, mapping_of(moving_from_fixed));
}

InverseConsistency evaluate_inverse(const Grid& fixed, const TransformChain& moving_from_fixed,
                                    const TransformChain& fixed_from_moving) {
  return measure_inverse(fixed, mapping_of(moving_from_fixed), mapping_of(fixed_from_moving));
}

}  // namespace ninefold
