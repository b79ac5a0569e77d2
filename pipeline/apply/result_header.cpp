#include "pipeline/apply/result_header.h"

#include <algorithm>

#include "pipeline/io/base/grids.h"
#include "transforms/corners.h"

namespace ninefold {

bool is_orientation_guessed(const io::ImageHeader& header) {
  return header.annotations.orientation_is_guess || header.format == "TIFF" ||
         std::ranges::count(header.warnings, "no_orientation", &Note::code) > 0;
}

io::ImageHeader as_all_tools_place(io::ImageHeader header) {
  header.grid = io::orthogonal_cover(header.grid);
  // They agree only where a form states the place, which for a guess is "aligned".
  const int stated = header.codes.sform > 0 ? header.codes.sform : header.codes.qform;
  const int space = std::max(stated, is_orientation_guessed(header) ? 2 : 1);
  header.codes = {space, space};
  return header;
}

io::Annotations lasting_annotations(const io::ImageHeader& image, const io::ImageHeader& reference,
                                    const Mapping& moving_from_fixed, bool copies) {
  io::Annotations annotations = image.annotations;
  annotations.diffusion = {};  // They turn with the image, which is for whoever writes it to do.
  annotations.orientation_is_guess = is_orientation_guessed(reference);
  const Grid& grid = image.grid;
  const bool keeps_indices =
      grid.size == reference.grid.size && moving_from_fixed.is_linear() &&
      largest_gap_mm(grid, moving_from_fixed.first() * reference.grid.world_from_index) <
          1e-3 * grid.spacing_mm().minCoeff();
  if (!keeps_indices) {
    annotations.slices = {};
  }
  if (!keeps_indices && annotations.intent.is_labels() && !copies) {
    annotations.intent = {};
  }
  return annotations;
}

}  // namespace ninefold
