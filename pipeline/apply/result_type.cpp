#include "pipeline/apply/result_type.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "ninefold/error.h"
#include "pipeline/io/image/intensities.h"
#include "transforms/formatted.h"

namespace ninefold {
namespace {

using io::Voxels;
using io::VoxelType;

/// A float holds every whole number up to here.
constexpr std::int64_t kExactInFloat = 1 << 24;

bool has_wide_values(const Voxels& stored) {
  return io::type_bytes(stored.type()) > 2 && io::visit_type(stored.type(), [&]<typename T>(T) {
           return std::ranges::any_of(stored.as<T>(), [](T value) {
             const auto exact = static_cast<long double>(value);
             return std::isfinite(exact) && static_cast<float>(value) != exact;
           });
         });
}

/// Returns the distinct values in rising order, and sets each voxel's index among them, or NaN
/// where it is not finite. Labels come in runs, so only a run's first voxel is looked up.
template <typename T>
std::vector<T> index_values(std::span<T> values, std::span<float> indices) {
  std::vector<T> palette;
  std::ranges::unique_copy(values, std::back_inserter(palette));
  std::erase_if(palette, [](T value) { return !std::isfinite(value); });
  std::ranges::sort(palette);
  palette.erase(std::ranges::unique(palette).begin(), palette.end());
  if (std::ssize(palette) > kExactInFloat) {
    throw InputError(
        "the image has more than 16777216 distinct values, the limit for copying them "
        "exactly. Use --type float32, or --interpolation linear");
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i > 0 && values[i] == values[i - 1]) {
      indices[i] = indices[i - 1];
    } else {
      const auto place = std::ranges::lower_bound(palette, values[i]) - palette.begin();
      indices[i] = std::isfinite(values[i]) ? static_cast<float>(place) : NAN;
    }
  }
  return palette;
}

}  // namespace

Voxels in_type(const Voxels& values, VoxelType type) {
  if (values.type() == type) {
    return values;
  }
  Voxels converted(type, values.count());
  io::convert(values, {}, converted);
  return converted;
}

/// NaN would otherwise turn into 0, and so would -1 in uint8.
void require_fill_fits(double fill, VoxelType type) {
  const bool fits = io::visit_type(type, [&]<typename T>(T) {
    using Limits = std::numeric_limits<T>;
    return !Limits::is_integer || (fill >= static_cast<double>(Limits::lowest()) &&
                                   fill <= static_cast<double>(Limits::max()));
  });
  if (!fits) {
    throw InputError(formatted("--fill: {} cannot hold {}. Add --type float32, or another fill",
                               io::type_name(type), fill));
  }
}

void check_labels(const Voxels& stored, const io::Rescale& rescale, VoxelType type) {
  if (const auto lost = io::value_lost_in(type, stored, rescale)) {
    throw InputError(
        formatted("--type: {} cannot hold the label {}, so labels would merge or change. Leave "
                  "--type out, or give a wider one",
                  io::type_name(type), *lost));
  }
}

bool outgrows_floats(const Voxels& stored, double fill) {
  return has_wide_values(stored) || std::abs(fill) > kExactInFloat;
}

Voxels copied_exactly(const Voxels& stored, const io::Rescale& rescale, VoxelType type, double fill,
                      const FloatCopier& copy) {
  const Voxels indices(VoxelType::float32, stored.count());
  const std::array others = {io::is_integer(type) ? fill : double{NAN}, fill};
  Voxels palette;  // What stands for a gap, the fill, and then the values, in the result's type.
  io::visit_type(stored.type(), [&]<typename T>(T) {
    const std::vector<T> values = index_values(stored.as<T>(), indices.as<float>());
    palette = Voxels(type, std::ssize(values) + 2);
    io::convert(Voxels::view(std::span(values), stored.type()), rescale,
                palette.slice(2, std::ssize(values)));
  });
  io::convert(Voxels::view<double>(others, VoxelType::float64), {}, palette.slice(0, 2));

  const Voxels places = copy(indices, -1);
  Voxels out(type, places.count());
  io::visit_type(type, [&]<typename T>(T) {
    std::ranges::transform(places.as<float>(), out.as<T>().begin(), [&](float place) {
      return palette.as<T>()[std::isnan(place) ? 0 : static_cast<std::size_t>(double{place} + 2)];
    });
  });
  return out;
}

}  // namespace ninefold
