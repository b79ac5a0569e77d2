#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/io/dicom/identity.h"
#include "pipeline/io/image/annotations.h"

// DICOM's other objects as plain values, which the module turns from and into bytes.
namespace ninefold::io {

/// Whether a file whose first 132 bytes are `start` has DICOM's mark, or starts with a likely tag.
inline bool may_be_dicom(std::string_view start) {
  using namespace std::string_view_literals;
  return (start.size() == 132 && start.ends_with("DICM")) || start.starts_with("\x08\0"sv) ||
         start.starts_with("\x02\0"sv);
}

enum class DicomKind : std::uint8_t { other, structures, segmentation, registration, deformable };

struct Contour {
  enum class Shape : std::uint8_t { closed, open, point };

  Shape shape = Shape::closed;
  std::vector<Vector3> points_mm = {};
  std::string image_uid = {};            ///< Of the slice that it was drawn on, if it says.
  double thickness_mm = 0;               ///< If it says.
  std::optional<DicomPlane> plane = {};  ///< Of one that is to be written, its slice.
};

/// Red, green and blue, from 0 to 255.
using Colour = std::array<double, 3>;

struct Structure {
  std::string number;
  std::string name;  ///< In UTF-8.
  std::string frame_uid;
  std::vector<Contour> contours = {};
  double plane_step_mm = 0;  ///< If it states a stack of planes of its own, by PS3.3 C.8.8.6.4.
  std::string problem = {};  ///< Why its contours cannot be used, with the remedy.
  std::optional<Colour> colour = {};
};

struct StructureSet {
  DicomPatient patient;
  std::vector<Structure> structures;
};

/// A Segmentation object.
struct Segmentation {
  enum class Type : std::uint8_t { binary, fractional, label_map };
  struct Frame {
    Affine world_from_pixel;  ///< Its third column is the unit normal.
    std::string segment;      ///< Its number. A label map's frames hold them all.
    std::string image_uid;    ///< Of the slice that it was drawn on, if it says.
  };
  Type type = Type::binary;
  StructureSet set;  ///< Without contours.
  int width = 0;
  int height = 0;
  std::int32_t full = 1;    ///< What stands for a whole voxel, except in a label map.
  double step_mm = 0;       ///< Between its slices, if it says.
  double thickness_mm = 0;  ///< Of a slice, if it says.
  std::vector<Frame> frames = {};
  std::function<std::vector<std::int32_t>(std::size_t frame)> pixels = {};  ///< For any thread.
};

/// Structures that lie on the slices of the derivation's reference.
struct NewStructureSet {
  Derivation derivation;
  std::filesystem::path source;  ///< The structure set or the segmentation, if they come from one.
  std::vector<Structure> structures;
};

/// A dose on a right-handed grid without shear.
struct NewDose {
  Derivation derivation;
  Grid grid;
  std::span<const float> values;
  bool has_negatives = false;  ///< The source has, and not only an interpolation of it.
  /// Of each frame from the first, where they are those of a dose that is the reference.
  std::vector<double> offsets_mm = {};
};

/// The most in a structure set. One that outlines every organ of a whole body has a few million.
inline constexpr std::int64_t kMaxContourPoints = 20'000'000;

/// A Spatial Registration object.
struct FrameRegistration {
  struct Item {
    DicomIdentity scan;  ///< Its frame of reference, its images, or both.
    Affine own_from_scan = Affine::Identity();
  };
  std::string own_frame_uid;
  std::vector<Item> items;
  Standing standing = {};
};

/// One volume's values as a series stores them.
struct StoredSlices {
  bool is_signed = true;
  std::vector<std::uint16_t> pixels;
  std::vector<Rescale> rescales;  ///< Of each slice.
};

struct DerivedSeries {
  Grid grid;
  Derivation derivation;
  std::function<StoredSlices(std::int64_t frame)> volume;  ///< Called for each of the source's.
  std::function<void(std::string_view)> add_file;
  Diffusion diffusion = {};
  std::filesystem::path name = {};  ///< For messages.

  /// Along the normal of the source's slices.
  [[nodiscard]] double source_depth_mm(const Vector3& index) const {
    return derivation.source->normal.dot(derivation.source_from_reference *
                                         (grid.world_from_index * index));
  }
  /// The source's slice that the middle of a new one comes from.
  [[nodiscard]] const DicomPlane& nearest_plane(std::int64_t frame, std::int64_t slice) const {
    const double depth_mm = source_depth_mm(
        {double(grid.size[0] - 1) / 2, double(grid.size[1] - 1) / 2, double(slice)});
    return *std::ranges::min_element(
        derivation.source->volumes[frame], {},
        [&](const DicomPlane& plane) { return std::abs(plane.depth_mm - depth_mm); });
  }
};

}  // namespace ninefold::io
