#pragma once

#include <array>
#include <cstdint>
#include <istream>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/io/modules.h"

namespace ninefold::io::gdcm_side {

namespace fs = std::filesystem;

std::optional<ImageSource> open_dicom(const fs::path& path, const ReadOptions& options);

/// What tells apart the slices that share a position. They are ranked by its members in turn.
struct FrameKey {
  /// Stated numbers that all slices of a volume share, such as its time point or gradient.
  std::array<double, 13> labels{};
  /// Stated times and counts, which may differ within a volume.
  std::vector<double> times;
  double instance = 0;
  std::array<double, 4> diffusion{};  ///< The b-value and its direction, which imply no order.
  auto operator<=>(const FrameKey&) const = default;
};

/// What a slice's header says of its diffusion gradient.
struct SliceDiffusion {
  std::optional<double> b_value;
  std::optional<Vector3> direction_lps;
  bool is_due = false;       ///< It calls itself an original diffusion image.
  std::string_view problem;  ///< Why a direction that it gives is not understood.
};

/// One plane of pixels: a whole file, a frame of one, or a tile of a mosaic.
struct DicomSlice {
  Vector3 position_mm = Vector3::Zero();
  Vector3 along_row = Vector3::UnitX();  ///< Unit vectors.
  Vector3 along_column = Vector3::UnitY();
  std::array<double, 2> pixel_mm{};  ///< Along a row, and along a column. Zero if unknown.
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::int64_t first_pixel = 0;  ///< Among the file's decoded pixels.
  Rescale rescale;
  FrameKey key;
  SliceTimes times;
  SliceDiffusion diffusion;
  double echo_time_ms = 0;
  int phase_axis = 0;  ///< As NIfTI counts: 1 along a row, 2 along a column, and 0 if unknown.
};

/// What is kept of a header.
struct DicomFile {
  fs::path path;
  std::string series_uid;  ///< Empty if the file is damaged before it.
  std::string series_number;
  std::string description;  ///< The modality and the series' description.
  std::string instance_uid;
  std::string sop_class;
  std::string modality;
  std::string frame_uid;
  DicomPatient patient;
  Quantity quantity = Quantity::unknown;
  std::optional<double> half_life_s;  ///< As DicomIdentity has it.
  VoxelType type = VoxelType::uint16;
  std::int64_t row_pixels = 0;
  std::int64_t pixel_count = 0;
  double time_step_s = 0;
  std::int64_t planes = 0;  ///< How many it holds or seems to, read or not. 0 if it is no image.
  bool mosaic = false;
  bool ancillary = false;  ///< A localizer, a dose, a segmentation or a picture.
  bool damaged = false;
  bool maybe_foreign = false;      ///< Too little of it can be read to show that it is DICOM.
  std::string problem;             ///< Why its pixels cannot be read or placed, with the remedy.
  std::vector<DicomSlice> slices;  ///< Empty if they cannot be placed.

  [[nodiscard]] bool is_readable() const { return !slices.empty() && problem.empty(); }
};

/// A slice of a series.
struct StackedSlice {
  DicomSlice slice;
  std::size_t file = 0;
  double depth_mm = 0;     ///< Along the slices' normal.
  std::int64_t plane = 0;  ///< Its place in the stack of all frames.
};

/// Archives often gzip each file.
std::unique_ptr<std::istream> open_unpacked(
    const fs::path& path, std::size_t most_unpacked = std::numeric_limits<std::size_t>::max());

/// Nothing for a file that is not DICOM. Reads no pixels, and throws nothing for bad content.
std::optional<DicomFile> inspect_dicom(const fs::path& path);
Voxels decode_dicom(const DicomFile& file);

/// Puts one series' slices on a grid. `path` is only for messages.
ImageSource stack_dicom(std::vector<DicomFile> files, const fs::path& path);

}  // namespace ninefold::io::gdcm_side
