#pragma once

#include <algorithm>
#include <filesystem>
#include <vector>

#include "pipeline/io/dicom/objects.h"

namespace ninefold::io {

/// The contours of one plane, and the depths between which they hold.
struct Slab {
  double depth_mm = 0;
  double low_mm = 0;
  double high_mm = 0;
  std::vector<std::vector<Vector3>> outlines = {};
};

/// A structure as a solid.
struct Slabs {
  Vector3 normal = Vector3::UnitZ();
  std::vector<Slab> slabs;  ///< By rising depth. They do not overlap.
  bool is_guessed = false;  ///< Nothing showed how thick they are.
};

/// Null where there is none.
inline const Slab* slab_holding(const Slabs& solid, double depth_mm) {
  const auto slab = std::ranges::upper_bound(solid.slabs, depth_mm, {}, &Slab::high_mm);
  return slab != solid.slabs.end() && slab->low_mm <= depth_mm ? &*slab : nullptr;
}

/// Whether the least of these gaps between planes can be taken for the step of their slices.
bool shows_slices(const std::vector<double>& gaps_mm);

/// Whether its closed contours enclose anything.
bool has_volume(const Structure& structure);

/// Gives each contour the thickness of its slice. The slices are those that the structure states,
/// or those of `scan` if it is the series that was drawn on, or else those that its contours show.
/// Where nothing shows any, it is as thick as a voxel of `lone`. Throws InputError unless the
/// contours are closed, lie in parallel planes and enclose something.
Slabs slabs_of(const Structure& structure, const StructureSet& set, const DicomIdentity* scan,
               const Grid& lone, const std::filesystem::path& name);

/// What the structure was drawn on, as far as it says.
DicomIdentity identity_of(const Structure& structure, const StructureSet& set);

}  // namespace ninefold::io
