#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/io/itk/readers.h"

namespace ninefold::io::itk_side {

/// A stack's pages, and what its first one says.
struct TiffPages {
  std::vector<fs::path> files;
  std::vector<std::int64_t> page_counts;
  std::string description;
  std::array<double, 2> pixels_per_unit{};
  bool compressed = false;
};

struct TiffLayout {
  std::int64_t slices = 1;
  std::int64_t frames = 1;
  std::int64_t channels = 1;
  Vector3 spacing_mm = Vector3::Zero();  ///< Not all positive and finite if it is unknown.
  double frame_step_s = 1;
  /// Among all frames' slices, if the page is used. Empty if the planes simply follow the first.
  std::vector<std::optional<std::int64_t>> plane_of_page;
};

/// As OME's XML or ImageJ's lines have it, and otherwise a page for each slice.
TiffLayout layout_of(const TiffPages& pages);

}  // namespace ninefold::io::itk_side
