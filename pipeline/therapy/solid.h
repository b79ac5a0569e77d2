#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/io/dicom/slabs.h"
#include "pipeline/therapy/section.h"

namespace ninefold::therapy {

/// A structure between its slices. Each contour holds for its own slab, through which it leans as
/// both its neighbours show, or stays upright where they disagree. Blending slices throughout would
/// be no more exact, and would blur each move's result and thin a shell or a slanting vessel away.
class Solid {
 public:
  enum class Side : std::uint8_t { outside, inside, unknown };

  explicit Solid(io::Slabs slabs);

  /// About how far `point` lies inside the surface, along the slices, in mm. It is negative
  /// outside, and infinite where there is no slab. Halfway between two slices, the one towards
  /// `home` counts.
  /// Within `seam_mm` of the face between two slabs, one passes into the other.
  [[nodiscard]] double height(const Vector3& point, const Vector3& home, double seam_mm) const;
  /// Of all points that lie within `wide_mm` of `centre`, and within `deep_mm` along the normal.
  [[nodiscard]] Side side_of(const Vector3& centre, double wide_mm, double deep_mm) const;
  /// A quick test of whether any such point may be inside.
  [[nodiscard]] bool is_near(const Vector3& centre, double wide_mm) const {
    return bounds_.squaredExteriorDistance(centre) <= wide_mm * wide_mm;
  }
  [[nodiscard]] const Vector3& normal() const { return slabs_.normal; }

 private:
  /// Whether slab `i` meets the next.
  [[nodiscard]] bool joins(std::size_t i) const;
  [[nodiscard]] double height_by(std::size_t i, const Eigen::Vector2f& at, double depth_mm) const;

  io::Slabs slabs_;  ///< Their outlines have gone into the sections.
  Eigen::Matrix<double, 2, 3> plane_from_world_;
  std::vector<Section> sections_;
  Eigen::AlignedBox3d bounds_;
};

}  // namespace ninefold::therapy
