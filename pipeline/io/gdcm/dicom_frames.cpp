// From a header to the place of each plane of its pixels.
#include "pipeline/io/gdcm/dicom_frames.h"

#include <cmath>

#include "pipeline/io/gdcm/dicom_diffusion.h"
#include "pipeline/io/gdcm/dicom_order.h"
#include "pipeline/io/gdcm/dicom_times.h"

namespace ninefold::io::gdcm_side {
namespace {

constexpr const char* kUnplaced =
    "it does not give the position and orientation of its slices, as a screenshot does not. Use "
    "the original series";

double slice_step_mm(const Tags& top) {
  return top.number(tag::slice_spacing, top.number(tag::slice_thickness, 0));
}

/// How far a frame lies from the first in the older multi-frame kinds, which place only that one.
double depth_of_frame(const Tags& top, const std::vector<double>& offsets, std::size_t frame) {
  if (frame < offsets.size()) {
    return offsets[frame] - offsets[0];
  }
  const double slice = top.has(tag::slice_vector)
                           ? top.binary<std::uint16_t>(tag::slice_vector, frame) - 1
                           : static_cast<double>(frame);
  return slice * slice_step_mm(top);
}

/// Whether the frames of one of the older kinds step through something other than space.
bool lacks_slices(const Tags& top) {
  return !top.has(tag::slice_vector) && !top.has(tag::frame_offsets) &&
         std::ranges::any_of(std::array{tag::energy_vector, tag::detector_vector, tag::view_vector,
                                        tag::time_slot_vector, tag::time_slice_vector,
                                        tag::frame_time, tag::frame_time_vector},
                             [&](tag::Code code) { return top.has(code); });
}

/// Each of these three returns why it has placed no slice, or nothing.
std::string read_frames(FrameTags tags, std::size_t count, std::vector<DicomSlice>& slices) {
  const std::vector<Tags> groups = tags.top.items(tag::frame_groups);
  const std::vector<double> offsets = tags.top.numbers(tag::frame_offsets);
  if (count > 1 && groups.empty() && lacks_slices(tags.top)) {
    return "its frames are projections or a film, and not the slices of a volume. Use the "
           "reconstructed series";
  }
  for (std::size_t i = 0; i < count; ++i) {
    tags.own = i < groups.size() ? groups[i] : Tags();
    auto slice = read_frame(tags, tags.numbers(tag::position_group, tag::position));
    if (!slice) {
      return kUnplaced;
    }
    if (groups.empty()) {
      slice->position_mm +=
          depth_of_frame(tags.top, offsets, i) * slice->along_row.cross(slice->along_column);
    }
    slice->first_pixel = static_cast<std::int64_t>(i) * slice->width * slice->height;
    slice->key = frame_key(tags, i);
    slices.push_back(*slice);
  }
  return {};
}

std::int64_t tiles_across(std::int64_t count) {
  return static_cast<std::int64_t>(std::ceil(std::sqrt(count)));
}

/// Tiles are counted along the rows.
DicomSlice tile_of(DicomSlice frame, std::int64_t across, std::int64_t down, std::int64_t index) {
  const std::int64_t row_pixels = frame.width;
  frame.width /= across;
  frame.height /= down;
  frame.first_pixel = (index / across * frame.height * row_pixels) + (index % across * frame.width);
  return frame;
}

/// Siemens tiles a volume's slices in one square frame, centred where the first slice is.
std::string read_siemens_tiles(const FrameTags& tags, std::vector<DicomSlice>& slices) {
  const Tags& top = tags.top;
  auto frame = read_frame(tags, top.numbers(tag::position));
  if (!frame) {
    return kUnplaced;
  }
  const auto stated = csa_numbers(top, "NumberOfImagesInMosaic");
  const auto count = stated.empty() ? top.count(tag::images_in_mosaic)
                                    : static_cast<std::int64_t>(std::clamp(stated[0], 0.0, 1e6));
  const auto normal = csa_numbers(top, "SliceNormalVector");
  const std::int64_t across = tiles_across(count);
  const double step = std::abs(slice_step_mm(top));
  if (count < 1 || normal.size() < 3 || step == 0 || frame->width % across != 0 ||
      frame->height % across != 0) {
    return "it is a Siemens mosaic without the private header that gives its slices' number and "
           "order. Export it again with private tags, or convert it with dcm2niix";
  }
  frame->key = frame_key(tags, 0);
  for (std::int64_t i = 0; i < count; ++i) {
    DicomSlice& tile = slices.emplace_back(tile_of(*frame, across, across, i));
    tile.position_mm += tile.along_row * tile.pixel_mm[0] * (frame->width - tile.width) / 2.0 +
                        tile.along_column * tile.pixel_mm[1] * (frame->height - tile.height) / 2.0 +
                        Vector3(normal.data()).normalized() * (step * double(i));
  }
  return {};
}

/// United Imaging uses only as many rows of tiles as it needs, and lists each tile's position.
std::string read_uih_tiles(const FrameTags& tags, std::vector<DicomSlice>& slices) {
  constexpr const char* kUnlisted =
      "it holds United Imaging's tiles without the private list of their positions. Export it "
      "again with private tags, or convert it with dcm2niix";
  const std::vector<Tags> tiles = tags.top.items(tags.top.place_of(tag::uih_tiles));
  const std::int64_t across = tiles_across(std::ssize(tiles));
  for (const Tags& listed : tiles) {
    const std::int64_t down = (std::ssize(tiles) + across - 1) / across;
    auto frame = read_frame(tags, listed.numbers(tag::position));
    if (!frame || frame->width % across != 0 || frame->height % down != 0) {
      return kUnlisted;
    }
    frame->key = frame_key(tags, 0);
    slices.push_back(tile_of(*frame, across, down, std::ssize(slices)));
  }
  return tiles.empty() ? kUnlisted : "";
}

}  // namespace

std::optional<DicomSlice> read_frame(const FrameTags& tags, const std::vector<double>& position) {
  const auto cosines = tags.numbers(tag::orientation_group, tag::orientation);
  if (position.size() != 3 || cosines.size() != 6) {
    return std::nullopt;
  }
  DicomSlice slice;
  slice.position_mm = Vector3(position.data());
  slice.along_row = Vector3(cosines.data()).normalized();
  const Vector3 normal = slice.along_row.cross(Vector3(&cosines[3]));
  if (!(normal.norm() > 0.99)) {
    return std::nullopt;
  }
  slice.along_column = normal.normalized().cross(slice.along_row);
  if (const auto mm = tags.numbers(tag::measures_group, tag::pixel_spacing); mm.size() == 2) {
    slice.pixel_mm = {mm[1], mm[0]};
  }
  slice.width = tags.top.count(tag::columns);
  slice.height = tags.top.count(tag::rows);
  const double slope = tags.number(tag::rescale_group, tag::slope, 1);
  slice.rescale = {.slope = tags.top.number(tag::dose_scaling, slope == 0 ? 1 : slope),
                   .intercept = tags.number(tag::rescale_group, tag::intercept, 0)};
  slice.times = slice_times(tags);
  slice.diffusion = slice_diffusion(tags, slice);
  slice.echo_time_ms = tags.top.number(
      tag::echo_time, tags.own.first(tag::echo_group).binary<double>(tag::effective_echo_time));
  if (const std::string phase = tags.top.text(tag::phase_direction);
      phase.starts_with("ROW") || phase.starts_with("COL")) {
    slice.phase_axis = phase.starts_with("ROW") ? 1 : 2;
  }
  return slice;
}

void place_frames(const Tags& top, std::int64_t count, DicomFile& file) {
  const FrameTags tags{.top = top, .shared = top.first(tag::shared_groups), .own = {}};
  std::string problem;
  if (!file.mosaic) {
    problem = read_frames(tags, static_cast<std::size_t>(count), file.slices);
  } else if (top.text(tag::image_type).find("VFRAME") != std::string::npos) {
    problem = read_uih_tiles(tags, file.slices);
  } else {
    problem = read_siemens_tiles(tags, file.slices);
  }
  if (problem.empty()) {
    file.planes = std::ssize(file.slices);
  } else {
    file.slices.clear();
    file.problem = problem;
  }
  file.time_step_s =
      tags.number(tag::timing_group, tag::repetition_time, top.number(tag::frame_duration, 0)) /
      1e3;
}

}  // namespace ninefold::io::gdcm_side
