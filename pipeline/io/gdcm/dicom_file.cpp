#include <gdcmPixmapReader.h>
#include <gdcmReader.h>
#include <gdcmUIDs.h>

#include <cmath>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/base/text.h"
#include "pipeline/io/gdcm/dicom.h"
#include "pipeline/io/gdcm/dicom_frames.h"
#include "pipeline/io/gdcm/dicom_tags.h"
#include "transforms/formatted.h"

namespace ninefold::io::gdcm_side {
namespace {

/// Not raw data, a report, a presentation state or a maker's own class, which may have a matrix
/// size and no pixels.
bool is_image_class(const std::string& uid) {
  gdcm::UIDs known;
  const std::string_view name = known.SetFromUID(uid.c_str()) ? known.GetName() : "";
  return name.find("Image Storage") != std::string_view::npos || name == "RT Dose Storage";
}

bool is_picture_class(std::string_view uid) {
  constexpr std::string_view kSecondaryCapture = "1.2.840.10008.5.1.4.1.1.7";
  return uid == kSecondaryCapture || uid.starts_with(std::string(kSecondaryCapture) + '.');
}

/// GDCM pads pixels that are cut short, so their length is checked here. `in` is at their start.
bool pixels_are_whole(std::istream& in, const gdcm::TransferSyntax& syntax, double bytes) {
  if (syntax.IsEncoded()) {  // The whole data set is deflated, and has its own end mark.
    return !in.bad();
  }
  if (!syntax.IsEncapsulated()) {
    const std::streamoff start = in.tellg();
    return in.seekg(0, std::ios::end) && bytes <= static_cast<double>(in.tellg() - start);
  }
  constexpr std::uint32_t kFragment = 0xe000'fffe;
  std::array<std::uint32_t, 2> tag_and_length{};
  while (in.read(reinterpret_cast<char*>(tag_and_length.data()), 8) &&
         tag_and_length[0] == kFragment) {
    in.seekg(tag_and_length[1], std::ios::cur);
  }
  return in.good();
}

/// A secondary capture or a segmentation may hold anything, labels too.
Quantity quantity_in(const Tags& top) {
  const std::string modality = top.text(tag::modality);
  if (modality == "CT") {
    const FrameTags tags{top, top.first(tag::shared_groups), top.first(tag::frame_groups)};
    const std::string unit =
        tags.holder(tag::rescale_group, tag::rescale_type).text(tag::rescale_type);
    const bool is_hounsfield = unit.empty() || lower_case(unit).starts_with('h');
    return is_hounsfield ? Quantity::hounsfield : Quantity::measured;
  }
  return is_one_of(modality, "MR PT NM US RTDOSE") ? Quantity::signal : Quantity::unknown;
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
  file.modality = modality;
  file.frame_uid = top.text(tag::frame_uid);
  file.patient = patient_in(top);
  file.quantity = quantity_in(top);
  if (top.text(tag::decay_correction) == "NONE") {
    file.half_life_s = top.first(tag::tracers).number(tag::half_life, 0);
  }
  file.mosaic = image_type.find("MOSAIC") != std::string::npos ||
                image_type.find("VFRAME") != std::string::npos;
  file.planes = static_cast<std::int64_t>(
      std::clamp(top.number(tag::frame_count, 1), file.mosaic ? 2.0 : 1.0, 1e6));
  file.ancillary = modality.starts_with("RT") || modality == "SEG" ||
                   image_type.find("LOCALIZER") != std::string::npos;
}

void read_pixel_type(const gdcm::File& parsed, DicomFile& file) {
  const Tags top(parsed.GetDataSet());
  const std::int64_t bits = top.count(tag::bits_allocated);
  if (top.has(tag::float_pixels) || top.has(tag::double_pixels)) {
    file.problem = "it holds floating-point pixels. Convert it with dcm2niix";
  } else if (top.count(tag::samples_per_pixel) > 1 ||
             top.text(tag::photometric).starts_with("PAL")) {
    file.problem = "it holds colours, where one real number a voxel is needed";
    file.ancillary = true;
  } else if (bits != 8 && bits != 16 && bits != 32) {
    file.problem = formatted("its {}-bit pixels are not read. Convert it to NIfTI first", bits);
  } else if (bits == 32 && parsed.GetHeader().GetDataSetTransferSyntax().GetSwapCode() ==
                               gdcm::SwapCode::BigEndian) {
    file.problem =
        "its pixels are 32-bit and big-endian, and writers differ on which half of such a pixel "
        "comes first. Export it again as little-endian";
  } else {
    file.type = parse_voxel_type(formatted("{}int{}", top.count(tag::is_signed) ? "" : "u", bits));
  }
}

/// `in` is where the pixels start, if the header was read to its end.
void read_content(const gdcm::File& parsed, std::istream& in, DicomFile& file) {
  const Tags top(parsed.GetDataSet());
  const std::string kind = top.has(tag::sop_class)
                               ? top.text(tag::sop_class)
                               : Tags(parsed.GetHeader()).text(tag::stored_class);
  file.sop_class = kind;
  const auto frames =
      static_cast<std::int64_t>(std::clamp(top.number(tag::frame_count, 1), 1.0, 1e6));
  file.row_pixels = top.count(tag::columns) & 0xffff;
  file.pixel_count = file.row_pixels * (top.count(tag::rows) & 0xffff) * frames;
  const double bytes = double(file.pixel_count) * double(top.count(tag::bits_allocated)) / 8;
  const bool whole =
      bytes > 0 && (top.has(tag::float_pixels) || top.has(tag::double_pixels) ||
                    pixels_are_whole(in, parsed.GetHeader().GetDataSetTransferSyntax(), bytes));
  if (whole) {
    read_pixel_type(parsed, file);
    place_frames(top, frames, file);
    file.ancillary |= file.slices.empty() && is_picture_class(kind);
  } else if (kind.empty() || parsed.GetDataSet().IsEmpty() || is_image_class(kind) ||
             is_image_class(Tags(parsed.GetHeader()).text(tag::stored_class))) {
    file.damaged = true;
    file.ancillary |= is_picture_class(kind);
  } else {
    file.planes = 0;
    file.problem = "it is DICOM, but holds no image. Name the folder of the scan";
  }
}

std::optional<DicomFile> inspect_file(DicomFile file) {
  const std::string start = InputStream::unpacked_start(file.path, 132);
  const bool marked = start.size() == 132 && start.ends_with("DICM");
  if (!may_be_dicom(start)) {
    // What is left of a slice that was cut before its mark, or never filled, is blank.
    file.damaged = file.maybe_foreign = true;
    const bool blank = trim(std::string_view(start).substr(0, 128)).empty();
    return blank ? std::optional(file) : std::nullopt;
  }
  const auto in = open_unpacked(file.path);
  gdcm::Reader reader;
  reader.SetStream(*in);
  if (!reader.ReadUpToTag(gdcm::Tag(tag::pixels), {gdcm::Tag(tag::pixels)})) {
    in->setstate(std::ios::badbit);
  }
  const gdcm::DataSet& set = reader.GetFile().GetDataSet();
  if (!marked && !Tags(set).has(tag::sop_class)) {
    return std::nullopt;
  }
  read_identity(set, file);
  read_content(reader.GetFile(), *in, file);
  return file;
}

}  // namespace

std::optional<DicomFile> inspect_dicom(const fs::path& path) {
  DicomFile file;
  file.path = path;
  try {
    return inspect_file(file);
  } catch (const gdcm::Exception&) {
    file.damaged = true;
  } catch (const InputError&) {  // It cannot be opened or unpacked.
    file.damaged = file.maybe_foreign = true;
  }
  return file;
}

Voxels decode_dicom(const DicomFile& file) {
  Voxels pixels(file.type, file.pixel_count);
  bool decoded = false;
  try {
    gdcm::PixmapReader reader;
    const auto in = open_unpacked(file.path);
    reader.SetStream(*in);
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

}  // namespace ninefold::io::gdcm_side
