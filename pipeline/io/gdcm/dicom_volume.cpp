// From one series' slices to a volume on a regular, perhaps sheared, grid.
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_for_each.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/gdcm/dicom.h"
#include "pipeline/io/gdcm/dicom_diffusion.h"
#include "pipeline/io/gdcm/dicom_order.h"
#include "pipeline/io/gdcm/dicom_times.h"
#include "transforms/formatted.h"

namespace ninefold::io::gdcm_side {
namespace {

// Positions are decimal text, often with two or three places.
constexpr double kEvenWithinSteps = 0.02;
constexpr double kInLineWithinPixels = 0.25;
constexpr double kNoTiltWithinPixels = 0.05;
constexpr double kSamePlaceWithinPixels = 0.01;
/// Uneven slices are put on a grid of their smallest gap, but no finer than this.
constexpr double kMaxPlanesPerSlice = 8;
constexpr double kLeastStepsOverMissing = 1.6;

using Entry = StackedSlice;

bool same_layout(const DicomSlice& a, const DicomSlice& b) {
  constexpr double kTolerance = 1e-3;
  return a.width == b.width && a.height == b.height &&
         (a.along_row - b.along_row).isZero(kTolerance) &&
         (a.along_column - b.along_column).isZero(kTolerance) &&
         std::abs(a.pixel_mm[0] - b.pixel_mm[0]) <= kTolerance * a.pixel_mm[0] &&
         std::abs(a.pixel_mm[1] - b.pixel_mm[1]) <= kTolerance * a.pixel_mm[1];
}

/// Every slice once: a file that was copied twice counts as one.
std::vector<Entry> distinct_slices(const std::vector<DicomFile>& files) {
  std::vector<Entry> entries;
  std::set<std::tuple<std::string, FrameKey, double, double, double>> seen;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const DicomSlice& first = files[i].slices.front();
    const Vector3& at = first.position_mm;
    if (seen.emplace(files[i].instance_uid, first.key, at.x(), at.y(), at.z()).second) {
      for (const DicomSlice& slice : files[i].slices) {
        entries.push_back({.slice = slice, .file = i});
      }
    }
  }
  return entries;
}

/// Scanners put a localizer or a reference picture into a series of parallel slices.
void drop_odd_slices(std::vector<Entry>& entries, const fs::path& path, ImageHeader& header) {
  constexpr std::size_t kMostOddSlices = 3;
  DicomSlice usual;
  std::size_t lead = 0;
  for (const Entry& entry : entries) {  // Boyer and Moore's majority vote.
    if (lead == 0) {
      usual = entry.slice;
    }
    lead = same_layout(usual, entry.slice) ? lead + 1 : lead - 1;
  }
  const std::size_t odd =
      std::erase_if(entries, [&](const Entry& entry) { return !same_layout(usual, entry.slice); });
  if (odd > kMostOddSlices || odd >= entries.size()) {
    refuse(path,
           "the series' slices differ in orientation or size, so they are not one volume. "
           "Put the slices of one stack in a folder of their own");
  }
  if (odd > 0) {
    header.warnings.push_back(file_note("slices_left_out", path, {{"count", std::int64_t(odd)}}));
  }
}

/// Sorts the slices, numbers their planes, and returns one slice for each position.
std::vector<Entry> arrange(std::vector<Entry>& entries, double same_mm, const fs::path& path) {
  std::ranges::stable_sort(entries, {}, &Entry::depth_mm);
  std::vector<std::span<Entry>> places;
  for (auto first = entries.begin(); first != entries.end();) {
    const auto last = std::find_if(first + 1, entries.end(), [&](const Entry& entry) {
      return entry.depth_mm - first->depth_mm > same_mm;
    });
    places.emplace_back(first, last);
    first = last;
  }
  for (const std::span<Entry> place : places) {
    if (place.size() != places.front().size()) {
      refuse(path,
             "some slice positions are repeated more often than others ({} and {} times), so "
             "it is unclear which slices form a volume. Copy the missing files, remove the "
             "extra ones, or convert the series with dcm2niix",
             places.front().size(), place.size());
    }
  }
  order_frames(places, path);
  std::vector<Entry> positions;
  for (const std::span<Entry> place : places) {
    for (std::int64_t frame = 0; Entry& entry : place) {
      entry.plane = (frame++ * std::ssize(places)) + std::ssize(positions);
    }
    positions.push_back(place.front());
  }
  return positions;
}

/// From the first slice to the last. It leans from the normal where the gantry was tilted.
Vector3 stack_vector(const std::vector<Entry>& entries, const Vector3& normal, double pixel_mm,
                     const fs::path& path) {
  const Entry& first = entries.front();
  const double depth = entries.back().depth_mm - first.depth_mm;
  const Vector3 whole = entries.back().slice.position_mm - first.slice.position_mm;
  for (const Entry& entry : entries) {
    const Vector3 on_line =
        first.slice.position_mm + whole * (entry.depth_mm - first.depth_mm) / depth;
    if (const double off = (entry.slice.position_mm - on_line).norm();
        off > kInLineWithinPixels * pixel_mm) {
      refuse(path,
             "its slices do not lie along one line (one is {:.2g} mm off), so they are not "
             "one volume. Put the slices of one stack in a folder of their own",
             off);
    }
  }
  return (whole - depth * normal).norm() < kNoTiltWithinPixels * pixel_mm ? depth * normal : whole;
}

/// Each position's depth from the first, or nothing if they are evenly spaced.
std::vector<double> uneven_depths(const std::vector<Entry>& positions) {
  const double first = positions.front().depth_mm;
  const double step = (positions.back().depth_mm - first) / double(positions.size() - 1);
  std::vector<double> depths;
  bool even = true;
  for (const Entry& entry : positions) {
    const double depth = entry.depth_mm - first;
    even = even && std::abs(depth - (step * double(depths.size()))) <= kEvenWithinSteps * step;
    depths.push_back(depth);
  }
  return even ? std::vector<double>() : depths;
}

/// A series may change its spacing, and one slice may be missing, which this returns. Nothing can
/// say what lay in a gap that is wider.
bool check_holes(const std::vector<double>& gaps, const fs::path& path) {
  constexpr double kMostSteps = 2.5;
  bool lacks_slice = false;
  std::vector<double> steps(gaps.size(), 0);  // Each gap that a neighbour repeats.
  for (std::size_t i = 1; i < gaps.size(); ++i) {
    if (std::abs(gaps[i] - gaps[i - 1]) <= 0.1 * gaps[i]) {
      steps[i] = steps[i - 1] = gaps[i];
    }
  }
  const auto is_step = [](double step) { return step > 0; };
  for (auto here = steps.begin(); const double gap : gaps) {
    const auto after = std::find_if(here, steps.end(), is_step);
    const auto before = std::find_if(std::make_reverse_iterator(++here), steps.rend(), is_step);
    double step = std::max(after != steps.end() ? *after : 0, before != steps.rend() ? *before : 0);
    step = step > 0 ? step : std::ranges::min(gaps);
    if (gap > kMostSteps * step) {
      refuse(path,
             "slices are missing: there is a gap of {:.3g} mm between slices that are otherwise "
             "{:.3g} mm apart. Copy the series again, or keep only the slices on one side of it",
             gap, step);
    }
    lacks_slice = lacks_slice || gap > kLeastStepsOverMissing * step;
  }
  return lacks_slice;
}

/// Where every other slice of a stretch is missing, only their numbers show it.
bool skips_numbers(const std::vector<Entry>& positions, const std::vector<double>& gaps) {
  const auto jump = [&](std::size_t i) {
    return std::abs(positions[i + 1].slice.key.instance - positions[i].slice.key.instance);
  };
  const std::size_t narrow = std::ranges::min_element(gaps) - gaps.begin();
  const std::size_t wide = std::ranges::max_element(gaps) - gaps.begin();
  return gaps[wide] > kLeastStepsOverMissing * gaps[narrow] && jump(narrow) > 0 &&
         jump(wide) == 2 * jump(narrow);
}

/// Returns whether a slice is missing.
bool plan_regridding(const std::vector<Entry>& positions, const std::vector<double>& depths,
                     const fs::path& path, ImageSource& source) {
  std::vector<double> gaps(depths.size() - 1);
  std::ranges::transform(std::span(depths).subspan(1), depths, gaps.begin(), std::minus());
  const bool lacks_slice = check_holes(gaps, path) || skips_numbers(positions, gaps);
  const auto [smallest, largest] = std::ranges::minmax(gaps);
  const double steps =
      std::min(std::round(depths.back() / smallest), kMaxPlanesPerSlice * double(gaps.size()));
  source.header.grid.size[2] = static_cast<std::int64_t>(steps) + 1;
  source.header.warnings.push_back(file_note(
      "uneven_slices", path,
      {{"least_mm", smallest}, {"most_mm", largest}, {"step_mm", depths.back() / steps}}));
  source.itk_differs = "its slices are unevenly spaced, and they average the spacing";
  return lacks_slice;
}

/// `entries` are in the order of their planes, with none left out.
Voxels decode_stack(const std::vector<DicomFile>& files, std::span<const Entry> entries,
                    const ImageHeader& header) {
  const auto [width, height, planes] = header.grid.size;
  Voxels stack(header.type, width * height * std::ssize(entries));
  std::map<std::size_t, std::vector<const Entry*>> by_file;
  for (const Entry& entry : entries) {
    by_file[entry.file].push_back(&entry);
  }
  tbb::parallel_for_each(by_file, [&](const auto& of_file) {
    const std::size_t i = of_file.first;
    const Voxels pixels = decode_dicom(files[i]);
    const std::int64_t run = files[i].row_pixels == width ? width * height : width;
    for (const Entry* entry : of_file.second) {
      const std::int64_t plane = entry - entries.data();
      const Rescale rescale = is_integer(header.type) ? Rescale{} : entry->slice.rescale;
      for (std::int64_t row = 0; row * run < width * height; ++row) {
        convert(pixels.slice(entry->slice.first_pixel + (row * files[i].row_pixels), run), rescale,
                stack.slice((plane * width * height) + (row * run), run));
      }
    }
  });
  return stack;
}

Voxels regrid(const Voxels& stack, const std::vector<double>& depths, const ImageHeader& header) {
  const std::int64_t area = header.grid.size[0] * header.grid.size[1];
  const std::int64_t planes = header.grid.size[2];
  const std::int64_t frames = stack.count() / area / std::ssize(depths);
  Voxels volume(VoxelType::float32, area * planes * frames);
  tbb::parallel_for(std::int64_t{0}, planes * frames, [&](std::int64_t plane) {
    const double depth = depths.back() * double(plane % planes) / double(planes - 1);
    const auto above = std::upper_bound(depths.begin() + 1, depths.end() - 1, depth);
    const auto weight = static_cast<float>((depth - above[-1]) / (above[0] - above[-1]));
    const std::int64_t upper = (plane / planes * std::ssize(depths)) + (above - depths.begin());
    std::ranges::transform(stack.slice((upper - 1) * area, area).as<float>(),
                           stack.slice(upper * area, area).as<float>(),
                           volume.slice(plane * area, area).as<float>().begin(),
                           [weight](float a, float b) { return a + (weight * (b - a)); });
  });
  return volume;
}

/// What it takes to decode a series later.
struct Stack {
  std::vector<DicomFile> files;
  std::vector<Entry> entries;  ///< By plane.
  std::vector<double> depths;  ///< If they are uneven.
  ImageHeader header;

  [[nodiscard]] std::int64_t per_frame() const { return std::ssize(entries) / header.frames; }

  [[nodiscard]] Voxels decode(std::int64_t first, std::int64_t frames) const {
    const Voxels stack = decode_stack(
        files, std::span(entries).subspan(first * per_frame(), frames * per_frame()), header);
    return depths.empty() ? stack : regrid(stack, depths, header);
  }

  /// A file is decoded whole, which must not happen again for each frame that it holds.
  [[nodiscard]] bool has_files_by_frame() const {
    std::map<std::size_t, std::int64_t> frame_of_file;
    return std::ranges::all_of(entries, [&](const Entry& entry) {
      const std::int64_t frame = entry.plane / per_frame();
      return frame_of_file.emplace(entry.file, frame).first->second == frame;
    });
  }
};

/// The stored type and rescale if all slices share them, and otherwise rescaled floats.
void choose_type(const std::vector<DicomFile>& files, const std::vector<Entry>& entries,
                 ImageHeader& header) {
  const Entry& first = entries.front();
  if (std::ranges::all_of(entries, [&](const Entry& entry) {
        return files[entry.file].type == files[first.file].type &&
               entry.slice.rescale == first.slice.rescale;
      })) {
    header.type = files[first.file].type;
    header.rescale = first.slice.rescale;
  }
}

/// `entries` have been arranged into `frames` volumes.
DicomIdentity identity_of(const std::vector<DicomFile>& files, const std::vector<Entry>& entries,
                          std::size_t frames, const Vector3& normal) {
  const DicomFile& first = files[entries.front().file];
  DicomIdentity identity{.patient = first.patient,
                         .frame_uid = first.frame_uid,
                         .series_uid = first.series_uid,
                         .modality = first.modality,
                         .normal = normal,
                         .finest = entries.front().slice.rescale,
                         .half_life_s = first.half_life_s};
  identity.volumes.resize(frames);
  std::map<std::size_t, std::size_t> instance_of_file;
  for (const Entry& entry : entries) {
    const DicomFile& file = files[entry.file];
    const DicomSlice& slice = entry.slice;
    const auto [known, is_new] = instance_of_file.emplace(entry.file, identity.instances.size());
    if (is_new) {
      identity.instances.push_back({file.instance_uid, file.sop_class, fs::absolute(file.path)});
    }
    identity.volumes[entry.plane / (entries.size() / frames)].push_back(
        {known->second, static_cast<std::size_t>(slice.first_pixel / (slice.width * slice.height)),
         entry.depth_mm, slice.times});
    if (std::abs(slice.rescale.slope) < std::abs(identity.finest.slope)) {
      identity.finest = slice.rescale;
    }
  }
  return identity;
}

}  // namespace

ImageSource stack_dicom(std::vector<DicomFile> files, const fs::path& path) {
  ImageSource source;
  ImageHeader& header = source.header;
  header.format = "DICOM";
  header.fsl.known = false;
  source.unreadable = files.front().problem;
  header.annotations.quantity = files.front().quantity;
  std::ranges::transform(files, std::back_inserter(header.files), &DicomFile::path);

  std::vector<Entry> entries = distinct_slices(files);
  drop_odd_slices(entries, path, header);
  DicomSlice layout = entries.front().slice;
  if (std::ranges::min(layout.pixel_mm) <= 0) {
    source.lacks_spacing = kNoSpacing;
    layout.pixel_mm = {1, 1};
  }
  const double pixel_mm = std::ranges::min(layout.pixel_mm);
  const Vector3 normal = layout.along_row.cross(layout.along_column);
  for (Entry& entry : entries) {
    entry.depth_mm = normal.dot(entry.slice.position_mm);
  }
  if (files.front().mosaic) {
    source.itk_differs = "its slices are tiled as a mosaic, which they take for one large slice";
  } else if (files.size() == 1 && !std::ranges::is_sorted(entries, {}, &Entry::depth_mm) &&
             !std::ranges::is_sorted(entries, std::greater(), &Entry::depth_mm)) {
    source.itk_differs = "its frames are not stored in the order of their positions";
  }
  const std::vector<Entry> positions = arrange(entries, kSamePlaceWithinPixels * pixel_mm, path);
  header.grid.size = {layout.width, layout.height, std::ssize(positions)};
  header.frames = std::ssize(entries) / std::ssize(positions);
  if (positions.size() == 1) {
    return source;  // To be refused as 2-D.
  }

  DicomIdentity identity = identity_of(files, entries, header.frames, normal);
  std::vector<SliceTimes> times;
  times.reserve(identity.volumes.size());
  for (const std::vector<DicomPlane>& volume : identity.volumes) {
    times.push_back(volume.front().times);
  }
  const auto step_s = frame_step_s(times, files.front().time_step_s);
  header.frame_step_s = step_s.value_or(0);
  header.annotations.has_uneven_frames = !step_s;
  const Vector3 across = stack_vector(entries, normal, pixel_mm, path);
  const std::vector<double> depths = uneven_depths(positions);
  if (depths.empty()) {
    choose_type(files, entries, header);
  } else {
    identity.lacks_slice = plan_regridding(positions, depths, path, source);
  }
  for (const Entry& entry : entries) {
    if (const double echo = entry.slice.echo_time_ms;
        echo > 0 && std::ranges::count(identity.echo_times_ms, echo) == 0) {
      identity.echo_times_ms.push_back(echo);
    }
  }
  identity.is_whole_ct = header.annotations.quantity == Quantity::hounsfield &&
                         std::ranges::all_of(entries, [](const Entry& entry) {
                           const auto [slope, intercept] = entry.slice.rescale;
                           return slope == std::round(slope) && intercept == std::round(intercept);
                         });
  header.dicom = std::make_shared<const DicomIdentity>(std::move(identity));
  header.grid.world_from_index.affine() << layout.along_row * layout.pixel_mm[0],
      layout.along_column * layout.pixel_mm[1], across / double(header.grid.size[2] - 1),
      positions.front().slice.position_mm;
  std::ranges::sort(entries, {}, &Entry::plane);
  header.annotations.diffusion = diffusion_table(entries, header.frames);
  if (!header.annotations.diffusion.empty()) {
    header.annotations.slices.axes = static_cast<char>(4 * entries.front().slice.phase_axis);
  }
  const auto stack =
      std::make_shared<const Stack>(Stack{std::move(files), std::move(entries), depths, header});
  source.voxels = [stack] { return stack->decode(0, stack->header.frames); };
  if (stack->has_files_by_frame()) {
    source.one_frame = [stack](std::int64_t index) { return stack->decode(index, 1); };
  }
  return source;
}

}  // namespace ninefold::io::gdcm_side
