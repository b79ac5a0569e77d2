#include "pipeline/jobs/label_pair.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "pipeline/evaluate/lattice.h"
#include "pipeline/evaluate/measures.h"
#include "pipeline/io/dicom/structures.h"
#include "pipeline/io/image/labels.h"
#include "transforms/formatted.h"

namespace ninefold::jobs {
namespace {

/// With each label as its place in `palette`, counted from 1, since floats would merge wide ones.
Image numbered(const io::StoredImage& image, const std::vector<double>& palette) {
  const io::Voxels places(io::VoxelType::float32, image.voxels.count());
  io::for_each_run(image, [&](double value, std::int64_t first, std::int64_t count) {
    const auto place = std::ranges::lower_bound(palette, value) - palette.begin() + 1;
    std::fill_n(&places.as<float>()[first], count, value == 0 ? 0 : static_cast<float>(place));
  });
  return {image.header.grid,
          std::shared_ptr<const float>(places.memory(), places.as<float>().data())};
}

bool is_structure(const OpenedInput& input) { return io::is_structure(input.header()); }

}  // namespace

std::vector<LabelAgreement> compare_labels(const OpenedInput& fixed, const OpenedInput& moving,
                                           const Mapping& moving_from_fixed, Inputs& inputs) {
  const io::StoredImage one =
      is_structure(fixed) ? fixed.read_on(cubic_canvas(fixed.header().grid)) : fixed.read();
  Grid canvas = moving.header().grid;
  if (is_structure(moving) && moving_from_fixed.is_linear()) {
    canvas = lattice_over(one.header.grid, canvas, moving_from_fixed);
    canvas.world_from_index = moving_from_fixed.first() * canvas.world_from_index;
  } else if (is_structure(moving)) {
    canvas = cubic_canvas(canvas);
  }
  const io::StoredImage other = moving.read_on(canvas);

  std::set<double> all = io::labels_in(one, fixed.name());
  const std::set<double> others = io::labels_in(other, moving.name());
  const bool are_masks = all.size() == 1 && others.size() == 1;
  if (are_masks && all != others && !is_structure(fixed) && !is_structure(moving)) {
    inputs.warn(file_note("labels_differ", moving.name(),
                          {{"label", *others.begin()}, {"other_label", *all.begin()}}));
  } else if (!are_masks) {
    all.insert(others.begin(), others.end());
  }
  const std::vector<double> palette(all.begin(), all.end());
  std::vector<LabelAgreement> agreements = measure_labels(
      numbered(one, palette), numbered(other, are_masks ? std::vector{*others.begin()} : palette),
      moving_from_fixed);
  for (LabelAgreement& agreement : agreements) {
    agreement.label = palette[static_cast<std::size_t>(agreement.label) - 1];
  }
  const auto is_lone = [](const LabelAgreement& agreement) { return !agreement.surface; };
  if (const auto lone = std::ranges::count_if(agreements, is_lone); lone > 0) {
    inputs.warn({"labels_differ",
                 formatted("{} of the {} labels are in only one image, or too small for the fixed "
                           "voxels. They have a Dice of 0 and no distances",
                           lone, agreements.size())});
  }
  return agreements;
}

}  // namespace ninefold::jobs
