// From a resampled image to the 16-bit pixels of a DICOM series.
#include "pipeline/io/dicom/series_writer.h"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "pipeline/io/base/output_file.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/modules.h"
#include "pipeline/scan/finite.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;

constexpr double kMostSigned = std::numeric_limits<std::int16_t>::max();
constexpr double kMostUnsigned = std::numeric_limits<std::uint16_t>::max();

/// Rounded and clamped as any other format would have them.
Voxels values_as_written(Voxels voxels, const ImageHeader& header, const fs::path& name) {
  if (is_integer(header.type) && voxels.type() != header.type) {
    const Voxels whole(header.type, voxels.count());
    convert(voxels, {}, whole);
    voxels = whole;
  }
  Voxels values(VoxelType::float32, voxels.count());
  convert(voxels, header.rescale, values);
  if (!are_finite(values.as<float>())) {
    refuse(name, "a DICOM series cannot hold NaN or infinity. Give --fill a number");
  }
  return values;
}

/// The share of a tracer's activity at `since_s` that is left, as a mean over a slice's duration.
double share_left(const SliceTimes& times, double since_s, double half_life_s) {
  const double rate = std::numbers::ln2 / half_life_s;
  const double during = rate * times.duration_s;
  return std::exp(-rate * (times.start_s - since_s)) *
         (during > 0 ? -std::expm1(-during) / during : 1);
}

/// A PET without decay correction has each bed's values as they were at its own time. A new slice
/// may cross beds, and states only the time of its middle, so all its values are brought to that.
void settle_decay(const DerivedSeries& series, std::int64_t frame, std::span<float> values) {
  const DicomIdentity& source = *series.derivation.source;
  const std::vector<DicomPlane>& planes = source.volumes[frame];
  const SliceTimes& first = planes.front().times;
  if (!source.half_life_s || std::ranges::all_of(planes, [&](const DicomPlane& plane) {
        return plane.times.start_s == first.start_s && plane.times.duration_s == first.duration_s;
      })) {
    return;
  }
  // Without a half-life, any will show whether it matters.
  const bool is_known = *source.half_life_s > 0;
  std::vector<double> shares;
  shares.reserve(planes.size());
  for (const DicomPlane& plane : planes) {
    shares.push_back(share_left(plane.times, first.start_s, is_known ? *source.half_life_s : 3600));
  }
  const auto [width, height, depth] = series.grid.size;
  float* value = values.data();
  for (std::int64_t k = 0; k < depth; ++k) {
    const double stated = shares[&series.nearest_plane(frame, k) - planes.data()];
    for (std::int64_t at = 0; at < width * height; ++at, ++value) {
      const std::int64_t row = at / width;
      const double depth_mm = series.source_depth_mm({double(at % width), double(row), double(k)});
      const auto above = std::ranges::upper_bound(planes.begin() + 1, planes.end() - 1, depth_mm,
                                                  {}, &DicomPlane::depth_mm);
      const double weight = std::clamp(
          (depth_mm - above[-1].depth_mm) / (above->depth_mm - above[-1].depth_mm), 0.0, 1.0);
      const std::size_t upper = above - planes.begin();
      const double factor = stated / std::lerp(shares[upper - 1], shares[upper], weight);
      if (!is_known && *value != 0 && std::abs(factor - 1) > 1e-3) {
        refuse(
            series.name,
            "the PET is not corrected for decay and states no half-life, so a slice that crosses "
            "its beds has no one time. Use the corrected series, or write .nii.gz");
      }
      *value *= static_cast<float>(is_known ? factor : 1);
    }
  }
}

/// The finest steps from zero that hold the values, or none if all are zero.
std::optional<Rescale> spanning_rescale(const Extremes& values) {
  const double reach = std::max(-values.lowest, values.highest);
  return reach > 0 ? std::optional(Rescale{reach / kMostSigned, 0}) : std::nullopt;
}

/// PET has a wide range and no natural step, so each slice has its own, as from a scanner. Others
/// keep the source's steps, such as whole Hounsfield units, wherever 16 bits hold them.
StoredSlices stored_slices(const Voxels& voxels, std::int64_t count, const DicomIdentity& source) {
  const std::span<const float> values = voxels.as<float>();
  const std::int64_t area = voxels.count() / count;
  const Extremes all = extremes_of(voxels);
  const Rescale spanning = spanning_rescale(all).value_or(Rescale{});
  StoredSlices slices{.pixels = std::vector<std::uint16_t>(values.size()),
                      .rescales = std::vector(count, spanning)};
  if (source.modality == "PT") {
    for (std::int64_t k = 0; k < count; ++k) {
      slices.rescales[k] =
          spanning_rescale(extremes_of(voxels.slice(k * area, area))).value_or(spanning);
    }
  } else {
    const auto steps = [&](float value) {
      return std::round((value - source.finest.intercept) / source.finest.slope);
    };
    const auto [low, high] = std::minmax({steps(all.lowest), steps(all.highest)});
    const bool fits_signed = low >= -kMostSigned - 1 && high <= kMostSigned;
    if (fits_signed || (low >= 0 && high <= kMostUnsigned)) {
      slices.is_signed = fits_signed;
      std::ranges::fill(slices.rescales, source.finest);
    }
  }
  tbb::parallel_for(std::int64_t{0}, count, [&](std::int64_t k) {
    const double slope = slices.rescales[k].slope;
    const double intercept = slices.rescales[k].intercept;
    const float* from = &values[k * area];
    std::uint16_t* to = &slices.pixels[k * area];
#pragma omp simd
    for (std::int64_t i = 0; i < area; ++i) {
      const double steps = (from[i] - intercept) / slope;
      to[i] = static_cast<std::uint16_t>(
          static_cast<int>(steps + std::copysign(0.49999999999999994, steps)));
    }
  });
  return slices;
}

}  // namespace

std::optional<Note> check_derivation(const Derivation& derivation, const Grid& grid,
                                     const fs::path& name) {
  constexpr std::string_view kEnhancedPet = "1.2.840.10008.5.1.4.1.1.130";
  constexpr std::string_view kConvertedPet = "1.2.840.10008.5.1.4.1.1.128.1";
  const Identity& source = derivation.source;
  const Identity& reference = derivation.reference;
  if (!source || source->volumes.empty()) {
    refuse(name,
           "a DICOM series takes its patient and its units from the scan that is moved, and that "
           "is not a DICOM series. Give its DICOM folder, or write .nii.gz");
  }
  if (!reference || reference->volumes.empty()) {
    refuse(name,
           "a DICOM series takes its frame of reference from the fixed scan or --reference, which "
           "is not a DICOM series. Give its DICOM folder, or write .nii.gz");
  }
  if (source->modality == "RTDOSE") {
    refuse(name, "a dose is written as one file. Give a name that ends in .dcm");
  }
  const std::string& kind = source->instances.front().sop_class;
  if (!is_one_of(source->modality, "CT MR PT") || kind == kEnhancedPet || kind == kConvertedPet) {
    refuse(name,
           "only CT, MR and single-frame PET are written as DICOM, and this is {}. Write .nii.gz",
           source->modality == "PT" ? "enhanced PET" : "'" + excerpt(source->modality) + "'");
  }
  if (source->lacks_slice) {
    refuse(name,
           "a slice of the scan is missing, and a new series would pass its interpolation off as "
           "measured. Copy the scan again, or write .nii.gz");
  }
  const Matrix3 axes = grid.world_from_index.linear().colwise().normalized();
  if (std::abs(axes.col(0).dot(axes.col(1))) > 1e-4) {
    refuse(name, "a DICOM slice cannot be sheared. Resample it, without --header-only");
  }
  const double slices = double(grid.size[2]) * double(source->volumes.size());
  if (std::max({double(grid.size[0]), double(grid.size[1])}) > kMostSigned ||
      (source->modality == "PT" && slices > kMostUnsigned)) {
    refuse(name, "it would have more rows, columns or slices than DICOM can count. Write .nrrd");
  }
  if (!reference->frame_uid.empty()) {
    return std::nullopt;
  }
  return file_note("no_frame_of_reference", series_folder(name)->filename());
}

void write_series(const fs::path& name, const ImageHeader& header,
                  const std::function<Voxels(std::int64_t)>& frame, OutputSet* set) {
  Derivation derivation = header.derivation.value_or(Derivation{});
  check_derivation(derivation, header.grid, name);
  derivation.standing = derivation.standing.between(derivation.source, derivation.reference);
  OutputSeries files(series_folder(name).value(), set);
  DerivedSeries series{.grid = header.grid,
                       .derivation = derivation,
                       .volume = {},
                       .add_file = [&](std::string_view content) { files.add(content); },
                       .diffusion = header.annotations.diffusion,
                       .name = name};
  series.volume = [&](std::int64_t index) {
    const Voxels values = values_as_written(frame(index), header, name);
    settle_decay(series, index, values.as<float>());
    return stored_slices(values, header.grid.size[2], *derivation.source);
  };
  dicom_module().encode_series(series);
  files.commit();
}

}  // namespace ninefold::io
