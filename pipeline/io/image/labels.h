#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "pipeline/io/image/image_file.h"

namespace ninefold::io {

/// Calls `visit(value, first, count)` for each run of one label, with NaN taken for 0.
template <typename Visit>
void for_each_run(const StoredImage& image, const Visit& visit) {
  const Voxels buffer(VoxelType::float64, 1 << 16);
  for (std::int64_t first = 0; first < image.voxels.count(); first += buffer.count()) {
    const Voxels piece = buffer.slice(0, std::min(buffer.count(), image.voxels.count() - first));
    convert(image.voxels.slice(first, piece.count()), image.header.rescale, piece);
    const std::span<double> values = piece.as<double>();
    for (auto run = values.begin(); run != values.end();) {
      const auto end = std::find_if(run + 1, values.end(), [&](double v) { return v != *run; });
      visit(std::isnan(*run) ? 0 : *run, first + (run - values.begin()), end - run);
      run = end;
    }
  }
}

/// All but 0. Throws InputError, starting with `name`, unless it is a 3-D label image that has any.
std::set<double> labels_in(const StoredImage& image, const std::filesystem::path& name);

}  // namespace ninefold::io
