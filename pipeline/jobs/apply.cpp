#include "pipeline/jobs/apply.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <limits>
#include <utility>

#include "ninefold/error.h"
#include "pipeline/device.h"
#include "pipeline/io/intensities.h"
#include "pipeline/scan/resample.h"

namespace ninefold::jobs {
namespace {

using io::Voxels;
using io::VoxelType;

/// A float holds every whole number up to here.
constexpr std::int64_t kExactInFloat = 1 << 24;

/// Shares the memory if the values are floats already.
Voxels as_floats(const Voxels& stored, const io::Rescale& rescale) {
  if (stored.type() == VoxelType::float32 && rescale.is_identity()) {
    return stored;
  }
  Voxels floats(VoxelType::float32, stored.count());
  io::convert(stored, rescale, floats);
  return floats;
}

/// A copy, if there is anything to replace.
Voxels with_finite_values(const Voxels& floats, float replacement) {
  const auto not_finite = [](float value) { return !std::isfinite(value); };
  if (std::ranges::none_of(floats.as<float>(), not_finite)) {
    return floats;
  }
  Voxels clean(VoxelType::float32, floats.count());
  std::ranges::replace_copy_if(floats.as<float>(), clean.as<float>().begin(), not_finite,
                               replacement);
  return clean;
}

/// Whether any value has more digits than a float keeps.
bool has_wide_values(const Voxels& stored) {
  return io::type_bytes(stored.type()) > 2 && io::visit_type(stored.type(), [&]<typename T>(T) {
           return std::ranges::any_of(stored.as<T>(), [](T value) {
             const auto exact = static_cast<long double>(value);
             return std::isfinite(exact) && static_cast<float>(value) != exact;
           });
         });
}

/// NaN, which asks for floats by default, would otherwise turn into 0, and so would -1 in uint8.
VoxelType result_type(const io::ImageHeader& image, const Resampling& resampling) {
  const double fill = resampling.fill.value_or(0);
  const bool needs_floats = std::isnan(fill) && io::is_integer(image.value_type());
  const VoxelType type =
      resampling.type.value_or(needs_floats ? VoxelType::float32 : image.value_type());
  const bool fits = io::visit_type(type, [&]<typename T>(T) {
    using Limits = std::numeric_limits<T>;
    return !Limits::is_integer || (fill >= static_cast<double>(Limits::lowest()) &&
                                   fill <= static_cast<double>(Limits::max()));
  });
  if (!fits) {
    throw InputError(std::format("--fill: {} cannot hold {}. Add --type float32, or another fill",
                                 io::type_name(type), fill));
  }
  return type;
}

/// Returns the distinct values in rising order, and sets each voxel's index among them, or -1 where
/// it is not finite. Labels come in runs, so only a run's first voxel is looked up.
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
      indices[i] = std::isfinite(values[i]) ? static_cast<float>(place) : -1;
    }
  }
  return palette;
}

}  // namespace

Device device_for(Device device, const io::ImageHeader& image, const Grid& reference,
                  Interpolation interpolation) {
  // One core's time for a voxel of the result, in the order of Interpolation, measured on an
  // oblique 256^3 volume with AVX2.
  constexpr std::array kNanoseconds = {15.0, 20.0, 90.0, 1000.0, 200.0};
  // A CUDA context takes a third of a second, and each voxel crosses the bus as a float.
  constexpr double kGpuStartSeconds = 0.4;
  constexpr double kBusNanoseconds = 0.5;
  const auto results = static_cast<double>(reference.voxel_count() * image.frames);
  const auto sources = static_cast<double>(image.grid.voxel_count() * image.frames);
  const double cpu_s = 1e-9 * results * kNanoseconds.at(static_cast<std::size_t>(interpolation)) /
                       thread_count(device);
  const double gpu_s = kGpuStartSeconds + (1e-9 * kBusNanoseconds * (results + sources));
  if (device.kind == Device::Kind::automatic && cpu_s <= gpu_s) {
    device.kind = Device::Kind::cpu;
  }
  return device;
}

Resampler::Resampler(std::shared_ptr<Backend> backend, io::StoredImage image,
                     const io::ImageHeader& reference, const Affine& moving_from_fixed,
                     const Resampling& resampling)
    : backend_(std::move(backend)),
      image_(std::move(image)),
      moving_from_fixed_(moving_from_fixed),
      resampling_(resampling),
      looks_like_labels_(io::looks_like_labels(stored_frame(0), image_.header.rescale)) {
  header_.grid = reference.grid;
  header_.codes = reference.codes;
  header_.frames = image_.header.frames;
  header_.frame_step_s = image_.header.frame_step_s;
  header_.type = result_type(image_.header, resampling);
}

Voxels Resampler::stored_frame(std::int64_t index) const {
  const std::int64_t count = image_.header.grid.voxel_count();
  return image_.voxels.slice(index * count, count);
}

Voxels Resampler::sample(const Voxels& floats, float fill) const {
  Voxels out(VoxelType::float32, header_.grid.voxel_count());
  resample(*backend_, Image::borrow(image_.header.grid, floats.as<float>()), header_.grid,
           moving_from_fixed_, resampling_.interpolation.value_or(Interpolation::linear), fill,
           out.as<float>());
  return out;
}

/// The kernels work in floats, so they are given each value's index in a palette instead.
Voxels Resampler::copy_wide_values(const Voxels& stored) const {
  const Voxels indices(VoxelType::float32, stored.count());
  Voxels palette;  // The fill, and then the values, in the result's type.
  io::visit_type(stored.type(), [&]<typename T>(T) {
    const std::vector<T> values = index_values(stored.as<T>(), indices.as<float>());
    palette = Voxels(header_.type, std::ssize(values) + 1);
    io::convert(Voxels::view(std::span(values), stored.type()), image_.header.rescale,
                palette.slice(1, std::ssize(values)));
  });
  const double fill = resampling_.fill.value_or(0);
  io::convert(Voxels::view(std::span(&fill, 1), VoxelType::float64), {}, palette.slice(0, 1));

  const Voxels places = sample(indices, -1);
  Voxels out(header_.type, places.count());
  io::visit_type(header_.type, [&]<typename T>(T) {
    std::ranges::transform(places.as<float>(), out.as<T>().begin(), [&](float place) {
      return palette.as<T>()[static_cast<std::size_t>(place + 1)];
    });
  });
  return out;
}

Voxels Resampler::frame(std::int64_t index, const Monitor& monitor) const {
  if (monitor.stop.stop_requested()) {
    throw Cancelled();
  }
  if (monitor.progress) {
    monitor.progress("resample", static_cast<double>(index) / static_cast<double>(header_.frames));
  }
  const Voxels stored = stored_frame(index);
  const bool labels = looks_like_labels_ || resampling_.interpolation == Interpolation::label;
  const bool copies = resampling_.interpolation == Interpolation::nearest ||
                      resampling_.interpolation == Interpolation::label;
  if (copies && (labels || io::is_integer(stored.type())) && header_.type != VoxelType::float32 &&
      (has_wide_values(stored) || std::abs(resampling_.fill.value_or(0)) > kExactInFloat)) {
    return copy_wide_values(stored);
  }
  Voxels floats = as_floats(stored, image_.header.rescale);
  const io::Background found = io::find_background(floats.as<float>(), image_.header.grid.size);
  const float background = labels && !found.is_air ? 0 : found.value;
  const auto fill = static_cast<float>(resampling_.fill.value_or(background));
  if (!io::is_integer(stored.type())) {
    floats = with_finite_values(floats, std::isfinite(fill) ? fill : background);
  }
  return sample(floats, fill);
}

io::StoredImage Resampler::whole(const Monitor& monitor) const {
  const std::int64_t count = header_.grid.voxel_count();
  const Voxels voxels(header_.type, count * header_.frames);
  for (std::int64_t i = 0; i < header_.frames; ++i) {
    io::convert(frame(i, monitor), {}, voxels.slice(i * count, count));
  }
  return {.header = header_, .voxels = voxels};
}

}  // namespace ninefold::jobs
