#include "pipeline/io/dicom/segments.h"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/dicom/slabs.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;
using SegmentFrame = Segmentation::Frame;

constexpr std::string_view kFractionFormat = "fractional SEG";
/// Positions are decimal text, often with two places.
constexpr double kSameDepthMm = 0.02;

double depth_of(const SegmentFrame& frame, const Segmentation& segmentation) {
  return segmentation.frames.front().world_from_pixel.linear().col(2).dot(
      frame.world_from_pixel.translation());
}

/// Between the planes of its frames.
std::vector<double> frame_gaps(const Segmentation& segmentation) {
  std::vector<double> depths;
  depths.reserve(segmentation.frames.size());
  for (const SegmentFrame& frame : segmentation.frames) {
    depths.push_back(depth_of(frame, segmentation));
  }
  std::ranges::sort(depths);
  std::vector<double> gaps;
  for (std::size_t i = 1; i < depths.size(); ++i) {
    if (const double gap = depths[i] - depths[i - 1]; gap > kSameDepthMm) {
      gaps.push_back(gap);
    }
  }
  return gaps;
}

/// Slices may lie further apart than they are thick, so neighbouring frames overrule a thickness.
double likely_step_mm(const Segmentation& segmentation, const std::vector<double>& gaps) {
  if (segmentation.step_mm > kSameDepthMm) {
    return segmentation.step_mm;
  }
  const double thickness = segmentation.thickness_mm;
  const bool is_overruled =
      shows_slices(gaps) && std::abs(std::ranges::min(gaps) - thickness) > kSameDepthMm;
  return is_overruled ? std::ranges::min(gaps) : thickness;
}

/// Empty frames are left out, so a gap may be several steps. It is 0 unless the frames keep to one.
double slice_step_mm(const Segmentation& segmentation) {
  const std::vector<double> gaps = frame_gaps(segmentation);
  const double step = likely_step_mm(segmentation, gaps);
  const auto fits = [&](double gap) {
    return gap > step / 2 && std::abs(std::remainder(gap, step)) <= kSameDepthMm + (1e-3 * gap);
  };
  return step > kSameDepthMm && std::ranges::all_of(gaps, fits) ? step : 0;
}

bool may_hold(const SegmentFrame& frame, const Structure& segment, Segmentation::Type type) {
  return type == Segmentation::Type::label_map || frame.segment == segment.number;
}

/// The frames that may hold `segment`, on the grid of them all. Each fills its own slice.
ImageSource open_stack(const Segmentation& segmentation, const Structure& segment,
                       const fs::path& file) {
  const auto grid = grid_of(segmentation);
  if (!grid) {
    refuse(file,
           "its frames differ in orientation or place, so they are not one volume. Export it "
           "again, on the slices of one series");
  }
  Structure pages{.number = "", .name = "", .frame_uid = segment.frame_uid};
  const double step_mm = slice_step_mm(segmentation);
  for (const SegmentFrame& frame : segmentation.frames) {
    add_outlines({{{0, 0}, {100, 0}, {0, 100}}}, frame.world_from_pixel,
                 {.image_uid = frame.image_uid, .thickness_mm = step_mm}, pages);
  }
  ImageSource source;
  ImageHeader& header = source.header;
  header.grid = *grid;
  header.type = VoxelType::uint16;
  header.files = {file};
  header.fsl.known = false;
  header.dicom = std::make_shared<const DicomIdentity>(identity_of(pages, segmentation.set));
  source.voxels = [segmentation, segment, grid = *grid,
                   solid = slabs_of(pages, {}, nullptr, *grid, file)] {
    const std::int64_t area = grid.size[0] * grid.size[1];
    Voxels voxels(VoxelType::uint16, grid.voxel_count());
    std::ranges::fill(voxels.as<std::uint16_t>(), 0);
    tbb::parallel_for(std::int64_t{0}, grid.size[2], [&](std::int64_t k) {
      const auto slab_at = [&](const Vector3& point) {
        return slab_holding(solid, solid.normal.dot(point));
      };
      const Slab* slab = slab_at(grid.world_from_index * Vector3(0, 0, double(k)));
      for (std::size_t i = 0; slab != nullptr && i < segmentation.frames.size(); ++i) {
        if (const SegmentFrame& frame = segmentation.frames[i];
            may_hold(frame, segment, segmentation.type) &&
            slab_at(frame.world_from_pixel.translation()) == slab) {
          std::ranges::copy(segmentation.pixels(i), &voxels.as<std::uint16_t>()[k * area]);
        }
      }
    });
    return voxels;
  };
  return source;
}

}  // namespace

void add_outlines(const std::vector<Outline>& outlines, const Affine& world_from_pixel,
                  const Contour& like, Structure& structure) {
  for (const Outline& outline : outlines) {
    Contour& contour = structure.contours.emplace_back(like);
    contour.points_mm.reserve(outline.size());
    for (const Eigen::Vector2d& point : outline) {
      contour.points_mm.emplace_back(world_from_pixel * Vector3(point.x(), point.y(), 0));
    }
  }
}

void outline_segments(const Segmentation& segmentation, const std::vector<std::size_t>& chosen,
                      StructureSet& set) {
  const auto& frames = segmentation.frames;
  const bool is_map = segmentation.type == Segmentation::Type::label_map;
  std::vector<std::map<std::int32_t, std::vector<Outline>>> outlines(frames.size());
  tbb::parallel_for(std::size_t{0}, frames.size(), [&](std::size_t i) {
    if (std::ranges::any_of(chosen, [&](std::size_t index) {
          return may_hold(frames[i], set.structures[index], segmentation.type);
        })) {
      std::vector<std::int32_t> pixels = segmentation.pixels(i);
      std::ranges::replace_if(pixels, [&](auto value) { return !is_map && value > 0; }, 1);
      outlines[i] = label_outlines(pixels, segmentation.width);
    }
  });
  const double step_mm = slice_step_mm(segmentation);
  for (const std::size_t index : chosen) {
    Structure& segment = set.structures[index];
    for (std::size_t i = 0; i < frames.size(); ++i) {
      if (may_hold(frames[i], segment, segmentation.type)) {
        add_outlines(outlines[i][is_map ? std::stoi(segment.number) : 1],
                     frames[i].world_from_pixel,
                     {.image_uid = frames[i].image_uid, .thickness_mm = step_mm}, segment);
      }
    }
  }
}

std::optional<Grid> grid_of(const Segmentation& segmentation) {
  constexpr double kMostSlices = 1e5;
  const auto depth = [&](const SegmentFrame& frame) { return depth_of(frame, segmentation); };
  const auto [first, last] = std::ranges::minmax(segmentation.frames, {}, depth);
  const std::vector<double> gaps = frame_gaps(segmentation);
  const double stated_mm = slice_step_mm(segmentation);
  Grid grid{{segmentation.width, segmentation.height, 3}, first.world_from_pixel};
  auto across = grid.world_from_index.linear().col(2);
  if (gaps.empty()) {  // One frame gets a blank one on either side, so as to be a volume.
    across *= stated_mm > 0 ? stated_mm : 1;
    grid.world_from_index.translation() -= across;
  } else {
    const double step_mm = stated_mm > 0 ? stated_mm : std::ranges::min(gaps);
    const double steps = std::min(std::round((depth(last) - depth(first)) / step_mm), kMostSlices);
    const Vector3 whole =
        last.world_from_pixel.translation() - first.world_from_pixel.translation();
    const Vector3 upright = across * across.dot(whole);  // A tilted gantry makes the stack lean.
    across = ((whole - upright).norm() > kSameDepthMm ? whole : upright) / steps;
    grid.size[2] = static_cast<std::int64_t>(steps) + 1;
  }
  const Affine index_from_world = grid.world_from_index.inverse();
  const auto lies_on_it = [&](const SegmentFrame& frame) {
    const Affine index_from_pixel = index_from_world * frame.world_from_pixel;
    return index_from_pixel.linear().leftCols<2>().isIdentity(1e-3) &&
           index_from_pixel.translation().head<2>().isZero(0.25);
  };
  return std::ranges::all_of(segmentation.frames, lies_on_it) ? std::optional(grid) : std::nullopt;
}

bool is_fractional(const Segmentation& segmentation, const Structure& segment) {
  if (segmentation.type != Segmentation::Type::fractional) {
    return false;
  }
  const auto is_part = [&](std::int32_t value) { return value > 0 && value < segmentation.full; };
  for (std::size_t i = 0; i < segmentation.frames.size(); ++i) {
    if (segmentation.frames[i].segment == segment.number &&
        std::ranges::any_of(segmentation.pixels(i), is_part)) {
      return true;
    }
  }
  return false;
}

ImageSource open_fraction(const Segmentation& segmentation, const Structure& segment,
                          const fs::path& file) {
  ImageSource source = open_stack(segmentation, segment, file);
  source.header.format = kFractionFormat;
  source.header.rescale.slope = 1.0 / segmentation.full;
  source.header.annotations.quantity = Quantity::signal;
  return source;
}

ImageSource open_label_map(const Segmentation& segmentation, const fs::path& file) {
  ImageSource source = open_stack(segmentation, segmentation.set.structures.front(), file);
  source.header.format = "SEG label map";
  source.header.annotations.intent.code = Intent::kLabels;
  return source;
}

void refuse_fraction(const fs::path& name) {
  refuse(name,
         "it is a fractional segment, with values between 0 and 1, where a label is needed. Write "
         "it as an image with `ninefold apply`, and threshold that");
}

void require_no_fraction(const ImageHeader& header, const fs::path& name) {
  if (header.format == kFractionFormat) {
    refuse_fraction(name);
  }
}

}  // namespace ninefold::io
