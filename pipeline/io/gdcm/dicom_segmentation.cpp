// Reading a Segmentation object, by PS3.3 A.51.
#include <gdcmBitmap.h>
#include <gdcmReader.h>

#include <algorithm>
#include <cmath>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/gdcm/dicom.h"
#include "pipeline/io/gdcm/dicom_frames.h"
#include "pipeline/io/gdcm/dicom_objects.h"

namespace ninefold::io::gdcm_side {
namespace {

/// From CIELab as PS3.3 C.10.7.1.1 scales it, to sRGB. Writers take the white to be D65.
Colour colour_in(const Tags& segment) {
  const auto part = [&](std::size_t i) {
    return segment.binary<std::uint16_t>(tag::segment_colour, i) / 65535.0;
  };
  const double grey = ((100 * part(0)) + 16) / 116;
  const Eigen::Array3d root(grey + (((255 * part(1)) - 128) / 500), grey,
                            grey - (((255 * part(2)) - 128) / 200));
  const Vector3 xyz = Eigen::Array3d(0.95047, 1, 1.08883) *
                      (root > 6.0 / 29).select(root.cube(), (root - 4.0 / 29) * 108 / 841);
  const Matrix3 rgb_from_xyz{
      {3.2406, -1.5372, -0.4986}, {-0.9689, 1.8758, 0.0415}, {0.0557, -0.2040, 1.0570}};
  const auto encoded = [&](int i) {
    const double light = std::clamp(rgb_from_xyz.row(i).dot(xyz), 0.0, 1.0);
    return std::round(
        255 * (light > 0.0031308 ? (1.055 * std::pow(light, 1 / 2.4)) - 0.055 : 12.92 * light));
  };
  return {encoded(0), encoded(1), encoded(2)};
}

/// A label map describes its background too, as the segment 0 or as its padding.
StructureSet segments_in(const Tags& top, Segmentation::Type type, const fs::path& path) {
  StructureSet set{patient_in(top), {}};
  for (const Tags& item : top.items(tag::segments)) {
    const std::int64_t number = item.count(tag::segment_number);
    if (type == Segmentation::Type::label_map &&
        (number == 0 || number == top.count(tag::padding_value))) {
      continue;
    }
    if (std::ranges::count(set.structures, std::to_string(number), &Structure::number) > 0) {
      refuse_damaged(path, "two of its segments have one number");
    }
    set.structures.push_back(
        {.number = std::to_string(number),
         .name = to_utf8(item.text(tag::segment_label), top.text(tag::character_set)),
         .frame_uid = top.text(tag::frame_uid)});
    if (item.bytes(tag::segment_colour).size() == 6) {
      set.structures.back().colour = colour_in(item);
    }
  }
  if (set.structures.empty()) {
    refuse(path, "it is a segmentation that is empty or truncated. Export it again");
  }
  return set;
}

Segmentation::Frame segment_frame(const FrameTags& tags, const fs::path& path) {
  const auto slice = read_frame(tags, tags.numbers(tag::position_group, tag::position));
  if (!slice || !(std::ranges::min(slice->pixel_mm) > 0) ||
      std::max(slice->position_mm.norm(), std::ranges::max(slice->pixel_mm)) > kFarthestMm) {
    refuse(path,
           "it does not place its frames in a patient, as the segmentation of a slide or a "
           "radiograph does not. Use one of a CT, MR or PET");
  }
  const Tags segment = tags.holder(tag::segment_group, tag::referenced_segment);
  Segmentation::Frame frame{.world_from_pixel = Affine::Identity(),
                            .segment = std::to_string(segment.count(tag::referenced_segment)),
                            .image_uid = tags.own.first(tag::derivation_group)
                                             .first(tag::source_images)
                                             .text(tag::referenced_instance)};
  frame.world_from_pixel.affine() << slice->along_row * slice->pixel_mm[0],
      slice->along_column * slice->pixel_mm[1], slice->along_row.cross(slice->along_column),
      slice->position_mm;
  return frame;
}

/// GDCM's own reader of pixels does not know a label map's class.
Voxels decompressed(const Segmentation& read, std::int64_t bits, const fs::path& path) {
  const auto in = open_unpacked(path);
  gdcm::Reader reader;
  reader.SetStream(*in);
  Voxels pixels(bits == 8 ? VoxelType::uint8 : VoxelType::uint16,
                std::ssize(read.frames) * read.width * read.height);
  if (bits > 1 && reader.Read()) {
    gdcm::Bitmap bitmap;
    const std::array<unsigned, 3> size = {unsigned(read.width), unsigned(read.height),
                                          unsigned(read.frames.size())};
    bitmap.SetNumberOfDimensions(3);
    bitmap.SetDimensions(size.data());
    bitmap.SetPixelFormat(bits == 8 ? gdcm::PixelFormat::UINT8 : gdcm::PixelFormat::UINT16);
    bitmap.SetPhotometricInterpretation(gdcm::PhotometricInterpretation::MONOCHROME2);
    bitmap.SetTransferSyntax(reader.GetFile().GetHeader().GetDataSetTransferSyntax());
    bitmap.SetDataElement(reader.GetFile().GetDataSet().GetDataElement(gdcm::Tag(tag::pixels)));
    if (bitmap.GetBuffer(pixels.as<char>().data())) {
      return pixels;
    }
  }
  refuse(path,
         "its pixels are corrupt, or compressed in a way that is not read. Export it again, "
         "uncompressed");
}

/// The bytes of all frames.
Voxels segment_bytes(const Tags& top, const Segmentation& read, std::int64_t bits,
                     const fs::path& path) {
  const std::string_view raw = top.bytes(tag::pixels);
  if (top.is_encapsulated(tag::pixels)) {
    return decompressed(read, bits, path);
  }
  if (8 * std::ssize(raw) < std::ssize(read.frames) * read.width * read.height * bits) {
    refuse_damaged(path, "it is truncated, and holds fewer pixels than it claims");
  }
  Voxels bytes(VoxelType::uint8, std::ssize(raw));
  std::ranges::copy(raw, bytes.as<char>().begin());
  return bytes;
}

}  // namespace

Segmentation segmentation_in(const Tags& top, const fs::path& path) {
  using enum Segmentation::Type;
  const std::string word = top.text(tag::segmentation_type);
  const std::int64_t bits = top.count(tag::bits_allocated);
  if (!is_one_of(word, "BINARY FRACTIONAL LABELMAP") || (bits != 1 && bits != 8 && bits != 16)) {
    refuse(path, "it is a segmentation of the type '{}' in {} bits, which is not read",
           excerpt(word), bits);
  }
  const auto type = word == "LABELMAP" ? label_map : word == "BINARY" ? binary : fractional;
  Segmentation read{.type = type,
                    .set = segments_in(top, type, path),
                    .width = static_cast<int>(top.count(tag::columns) & 0xffff),
                    .height = static_cast<int>(top.count(tag::rows) & 0xffff)};
  if (type == fractional) {
    read.full = top.binary<std::uint16_t>(tag::full_fraction);
  }
  FrameTags tags{.top = top, .shared = top.first(tag::shared_groups), .own = {}};
  const std::vector<Tags> groups = top.items(tag::frame_groups);
  for (const Tags& own : groups.empty() ? std::vector<Tags>(1) : groups) {
    tags.own = own;
    read.frames.push_back(segment_frame(tags, path));
  }
  read.step_mm = std::abs(tags.number(tag::measures_group, tag::slice_spacing, 0));
  read.thickness_mm = std::abs(tags.number(tag::measures_group, tag::slice_thickness, 0));
  const std::int64_t area = std::int64_t{read.width} * read.height;
  const std::int64_t frames = std::ssize(read.frames);
  if (area == 0 || read.full == 0 || top.number(tag::frame_count, 1) != double(frames)) {
    refuse_damaged(path, "it does not describe each of its frames and their pixels");
  }
  const Voxels bytes = segment_bytes(top, read, bits, path);
  // Frames follow each other bit by bit, but some writers start each on a byte.
  const auto even = [](std::int64_t count) { return (count + 1) / 2 * 2; };
  const std::int64_t frame_bytes = ((area * bits) + 7) / 8;
  const bool is_padded = even(frames * frame_bytes) > even(((frames * area * bits) + 7) / 8) &&
                         even(std::ssize(bytes.bytes())) == even(frames * frame_bytes);
  const std::int64_t padding = type == label_map ? top.count(tag::padding_value) : 0;
  read.pixels = [bytes, area, bits, padding,
                 stride = is_padded ? 8 * frame_bytes : area * bits](std::size_t frame) {
    const auto* stored = reinterpret_cast<const std::uint8_t*>(bytes.bytes().data());
    std::vector<std::int32_t> pixels(area);
    for (std::int64_t bit = stride * std::int64_t(frame); std::int32_t& pixel : pixels) {
      const int low = stored[bit / 8];
      pixel =
          bits == 1 ? (low >> (bit % 8)) & 1 : low + (bits == 16 ? stored[(bit / 8) + 1] << 8 : 0);
      pixel = pixel == padding ? 0 : pixel;
      bit += bits;
    }
    return pixels;
  };
  return read;
}

}  // namespace ninefold::io::gdcm_side
