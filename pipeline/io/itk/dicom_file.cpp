#include <gdcmCSAHeader.h>
#include <gdcmPixmapReader.h>
#include <gdcmReader.h>

#include <cmath>
#include <cstring>
#include <fstream>

#include "pipeline/io/itk/dicom.h"
#include "pipeline/io/itk/dicom_tags.h"
#include "pipeline/io/refuse.h"
#include "pipeline/io/text.h"

namespace ninefold::io::itk_side {
namespace {

bool is_scan_class(std::string_view uid) {
  constexpr std::string_view kStorage = "1.2.840.10008.5.1.4.1.1.";
  // CT, MR, PET, nuclear medicine and 3-D angiography, with their enhanced forms.
  return uid.starts_with(kStorage) &&
         std::ranges::count(split("2 2.1 2.2 4 4.1 4.4 128 128.1 130 20 13.1.1"),
                            uid.substr(kStorage.size())) > 0;
}

/// GDCM pads pixels that are cut short, so their length is checked here. `in` is at their start.
bool pixels_are_whole(std::istream& in, const gdcm::TransferSyntax& syntax, double bytes,
                      const fs::path& path) {
  const auto size = static_cast<std::streamoff>(fs::file_size(path));
  if (syntax.IsEncoded()) {  // The whole data set is deflated, and has its own end mark.
    return true;
  }
  if (!syntax.IsEncapsulated()) {
    return in.good() && bytes <= static_cast<double>(size - in.tellg());
  }
  constexpr std::uint32_t kFragment = 0xe000'fffe;
  std::array<std::uint32_t, 2> tag_and_length{};
  while (in.read(reinterpret_cast<char*>(tag_and_length.data()), 8) &&
         tag_and_length[0] == kFragment) {
    in.seekg(tag_and_length[1], std::ios::cur);
  }
  return in.good();
}

std::optional<DicomSlice> read_frame(const FrameTags& tags) {
  const auto position = tags.numbers(tag::position_group, tag::position);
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
  const auto frame_time =
      static_cast<double>(tags.own.first(tag::content_group).count(tag::temporal_index));
  slice.order = {tags.top.number(tag::temporal_position, frame_time),
                 tags.top.number(tag::acquisition_number, 0), tags.top.number(tag::echo_number, 0),
                 tags.top.number(tag::instance_number, 0)};
  return slice;
}

/// Leaves `file` without slices if any frame has no place.
void read_frames(const Tags& top, std::int64_t count, DicomFile& file) {
  const std::vector<Tags> groups = top.items(tag::frame_groups);
  const std::vector<double> offsets = top.numbers(tag::frame_offsets);
  const double step = top.number(tag::slice_spacing, top.number(tag::slice_thickness, 0));
  FrameTags tags{.top = top, .shared = top.first(tag::shared_groups), .own = {}};
  std::vector<DicomSlice> slices;
  for (std::int64_t i = 0; i < count; ++i) {
    tags.own = i < std::ssize(groups) ? groups[i] : Tags();
    auto slice = read_frame(tags);
    if (!slice) {
      return;
    }
    if (groups.empty()) {  // The older multi-frame kinds place only their first frame.
      const double depth = i < std::ssize(offsets) ? offsets[i] - offsets[0] : double(i) * step;
      slice->position_mm += depth * slice->along_row.cross(slice->along_column);
    }
    slice->first_pixel = i * slice->width * slice->height;
    slices.push_back(*slice);
  }
  file.slices = std::move(slices);
  file.time_step_s =
      tags.number(tag::timing_group, tag::repetition_time, top.number(tag::frame_duration, 0)) /
      1e3;
}

/// A field of Siemens' private header, found by its name. GDCM's reader gives up on the whole
/// header if any field's type code is not what it expects.
std::vector<double> csa_numbers(std::string_view header, const std::string& name) {
  constexpr std::size_t kFieldBytes = 84;
  std::vector<double> numbers;
  const std::size_t field = header.find(name + '\0');
  std::array<std::uint32_t, 4> item{};  // The second is the length of the text that follows.
  for (std::size_t at = field + kFieldBytes;
       field != std::string_view::npos && numbers.size() < 3 && at + sizeof item < header.size();) {
    std::memcpy(item.data(), &header[at], sizeof item);
    const auto values = numbers_in(header.substr(at + sizeof item, item[1]));
    if (values.empty()) {
      break;
    }
    numbers.push_back(values.front());
    at += sizeof item + ((std::size_t{item[1]} + 3) / 4 * 4);
  }
  return numbers;
}

/// Siemens tiles a volume's slices in one frame, centred where the first slice is.
void split_mosaic(const gdcm::DataSet& set, DicomFile& file) {
  const gdcm::PrivateTag& where = gdcm::CSAHeader::GetCSAImageHeaderInfoTag();
  const std::string_view header =
      set.FindDataElement(where) ? bytes_in(set.GetDataElement(where).GetByteValue()) : "";
  const Tags top(set);
  const auto stated = csa_numbers(header, "NumberOfImagesInMosaic");
  const auto count = stated.empty() ? top.count(tag::images_in_mosaic)
                                    : static_cast<std::int64_t>(std::clamp(stated[0], 0.0, 1e6));
  const auto normal = csa_numbers(header, "SliceNormalVector");
  const auto across = static_cast<std::int64_t>(std::ceil(std::sqrt(count)));
  const double step = top.number(tag::slice_spacing, top.number(tag::slice_thickness, 0));
  const DicomSlice frame = file.slices.front();
  file.slices.clear();
  if (count < 1 || normal.size() < 3 || step == 0 || frame.width % across != 0 ||
      frame.height % across != 0) {
    file.problem =
        "it is a Siemens mosaic without the private header that gives its slices' "
        "number and order. Export it again with private tags, or convert it with dcm2niix";
    return;
  }
  DicomSlice tile = frame;
  tile.width /= across;
  tile.height /= across;
  const Vector3 corner =
      frame.position_mm + frame.along_row * frame.pixel_mm[0] * (frame.width - tile.width) / 2.0 +
      frame.along_column * frame.pixel_mm[1] * (frame.height - tile.height) / 2.0;
  for (std::int64_t i = 0; i < count; ++i) {
    tile.position_mm = corner + Vector3(normal.data()).normalized() * (std::abs(step) * double(i));
    tile.first_pixel = (i / across * tile.height * frame.width) + (i % across * tile.width);
    file.slices.push_back(tile);
  }
}

void read_identity(const gdcm::DataSet& set, DicomFile& file) {
  const Tags top(set);
  const std::string modality = top.text(tag::modality);
  const std::string image_type = top.text(tag::image_type);
  if (!set.IsEmpty() && gdcm::Tag(tag::series_uid) < set.GetDES().rbegin()->GetTag()) {
    file.series_uid = excerpt(top.text(tag::series_uid));  // A later tag shows that it is whole.
  }
  file.series_number = excerpt(top.text(tag::series_number));
  file.description = trim(excerpt(modality + ' ' + top.text(tag::series_description)));
  file.instance_uid = top.text(tag::instance_uid);
  file.mosaic = image_type.find("MOSAIC") != std::string::npos;
  file.ancillary = modality.starts_with("RT") || modality == "SEG" ||
                   image_type.find("LOCALIZER") != std::string::npos;
}

void read_pixel_layout(const gdcm::File& parsed, std::istream& in, DicomFile& file) {
  const Tags top(parsed.GetDataSet());
  const auto frames =
      static_cast<std::int64_t>(std::clamp(top.number(tag::frame_count, 1), 1.0, 1e6));
  const std::int64_t bits = top.count(tag::bits_allocated);
  file.row_pixels = top.count(tag::columns) & 0xffff;
  file.pixel_count = file.row_pixels * (top.count(tag::rows) & 0xffff) * frames;
  if (top.has(tag::float_pixels) || top.has(tag::double_pixels) ||
      top.has(tag::spectroscopy_data)) {
    file.problem = "it holds spectra or floating-point pixels. Convert it with dcm2niix";
  } else if (file.pixel_count == 0 || bits == 0 ||
             !pixels_are_whole(in, parsed.GetHeader().GetDataSetTransferSyntax(),
                               static_cast<double>(file.pixel_count) * double(bits) / 8,
                               file.path)) {
    file.damaged = true;
  } else if (top.count(tag::samples_per_pixel) > 1 ||
             top.text(tag::photometric).starts_with("PAL")) {
    file.problem = "it holds colours, where one real number a voxel is needed";
  } else if (bits != 8 && bits != 16 && bits != 32) {
    file.problem = std::format("its {}-bit pixels are not read. Convert it to NIfTI first", bits);
  } else {
    file.type =
        parse_voxel_type(std::format("{}int{}", top.count(tag::is_signed) ? "" : "u", bits));
    read_frames(top, frames, file);
    if (file.slices.empty()) {
      file.problem =
          "it does not give the position and orientation of its slices, as a screenshot "
          "does not. Use the original series";
    } else if (file.mosaic) {
      split_mosaic(parsed.GetDataSet(), file);
    }
  }
}

}  // namespace

std::optional<DicomFile> inspect_dicom(const fs::path& path) {
  using namespace std::string_view_literals;
  const std::string start = read_start(path, 132);
  const bool marked = start.size() == 132 && start.ends_with("DICM");
  DicomFile file;
  file.path = path;
  if (!marked && !start.starts_with("\x08\0"sv) && !start.starts_with("\x02\0"sv)) {
    // What is left of a slice that was cut before its mark shows only in its name.
    const std::string ending = lower_case(path.extension().string());
    file.damaged = true;
    return ending == ".dcm" || ending == ".ima" ? std::optional(file) : std::nullopt;
  }
  try {
    std::ifstream in(path, std::ios::binary);
    gdcm::Reader reader;
    reader.SetStream(in);
    const bool parsed = reader.ReadUpToTag(gdcm::Tag(tag::pixels), {gdcm::Tag(tag::pixels)});
    const gdcm::DataSet& set = reader.GetFile().GetDataSet();
    const Tags top(set);
    const Tags meta(reader.GetFile().GetHeader());
    if (!marked && !top.has(tag::sop_class)) {
      return std::nullopt;
    }
    read_identity(set, file);
    if (top.has(tag::rows) && parsed) {
      read_pixel_layout(reader.GetFile(), in, file);
    } else if (top.has(tag::rows) || set.IsEmpty() || is_scan_class(top.text(tag::sop_class)) ||
               is_scan_class(meta.text(tag::stored_class))) {
      file.damaged = true;
    } else {
      file.problem = "it is DICOM, but holds no image. Name the folder of the scan";
    }
  } catch (const gdcm::Exception&) {
    file.damaged = true;
  }
  return file;
}

Voxels decode_dicom(const DicomFile& file) {
  Voxels pixels(file.type, file.pixel_count);
  bool decoded = false;
  try {
    gdcm::PixmapReader reader;
    reader.SetFileName(file.path.c_str());
    decoded = reader.Read() && reader.GetPixmap().GetBufferLength() == pixels.bytes().size() &&
              reader.GetPixmap().GetBuffer(pixels.as<char>().data());
  } catch (const gdcm::Exception&) {
    decoded = false;
  }
  if (!decoded) {
    refuse(file.path,
           "its pixels cannot be decoded: they are corrupt, or compressed in a way that "
           "is not read. Export the series again, uncompressed");
  }
  return pixels;
}

}  // namespace ninefold::io::itk_side
