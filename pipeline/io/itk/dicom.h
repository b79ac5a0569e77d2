#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/io/itk/readers.h"

namespace ninefold::io::itk_side {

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
  std::array<double, 4> order{};  ///< Ranks the slices that share a position.
};

/// What is kept of a header. Nothing in it tells who the patient is.
struct DicomFile {
  fs::path path;
  std::string series_uid;  ///< Empty if the file is damaged before it.
  std::string series_number;
  std::string description;  ///< The modality and the series' description.
  std::string instance_uid;
  VoxelType type = VoxelType::uint16;
  std::int64_t row_pixels = 0;
  std::int64_t pixel_count = 0;
  double time_step_s = 0;
  bool mosaic = false;
  bool ancillary = false;  ///< A localizer, a dose or a segmentation.
  bool damaged = false;
  std::string problem;  ///< Why it has no slices, with the remedy.
  std::vector<DicomSlice> slices;
};

/// Nothing for a file that is not DICOM. Reads no pixels, and throws nothing for bad content.
std::optional<DicomFile> inspect_dicom(const fs::path& path);
Voxels decode_dicom(const DicomFile& file);

/// Puts one series' slices on a grid. `path` is only for messages.
ImageSource stack_dicom(std::vector<DicomFile> files, const fs::path& path);

}  // namespace ninefold::io::itk_side
