// Reading the DICOM objects that are not images.
#include "pipeline/io/gdcm/dicom_objects.h"

#include <gdcmReader.h>

#include <map>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/gdcm/dicom.h"
#include "pipeline/io/gdcm/standing.h"

namespace ninefold::io::gdcm_side {
namespace {

constexpr std::size_t kMaxObjectBytes = 1'000'000'000;

std::string class_of(const gdcm::File& file) {
  const Tags top(file.GetDataSet());
  return top.has(tag::sop_class) ? top.text(tag::sop_class)
                                 : Tags(file.GetHeader()).text(tag::stored_class);
}

/// As much of a file as can be read, up to `last`.
gdcm::SmartPointer<gdcm::File> start_of(const fs::path& path, tag::Code last) {
  constexpr std::size_t kStartBytes = 1 << 16;
  const auto in = open_unpacked(path, kStartBytes);
  gdcm::Reader reader;
  reader.SetStream(*in);
  try {
    reader.ReadUpToTag(gdcm::Tag(last));
  } catch (const gdcm::Exception&) {  // NOLINT(bugprone-empty-catch): what it has read counts.
  }
  return &reader.GetFile();
}

/// Hands the whole of a file to `parse`. GDCM reads a sequence only once it is asked for.
template <typename Parse>
auto parse_object(const fs::path& path, const Parse& parse) {
  const auto in = open_unpacked(path, kMaxObjectBytes + 1);
  if (in->seekg(0, std::ios::end).tellg() > std::streamoff{kMaxObjectBytes}) {
    refuse(path, "it is larger than 1 GB, the limit for structures, segments or a registration");
  }
  try {
    gdcm::Reader reader;
    reader.SetStream(in->seekg(0));
    if (reader.Read()) {
      return parse(Tags(reader.GetFile().GetDataSet()), path);
    }
  } catch (const gdcm::Exception&) {  // NOLINT(bugprone-empty-catch): it is refused below.
  }
  refuse_damaged(path, "it is a DICOM file that is truncated or corrupt");
}

/// Every one of a decimal string's numbers, or none if any is something else.
std::vector<double> all_numbers(std::string_view text) {
  std::vector<double> numbers;
  text = trim(text);
  for (std::size_t at = 0, end = 0; end < text.size(); at = end + 1) {
    end = std::min(text.find('\\', at), text.size());
    const auto number = to_number(trim(text.substr(at, end - at)));
    if (!number || std::abs(*number) > kFarthestMm) {
      return {};
    }
    numbers.push_back(*number);
  }
  return numbers;
}

void add_contour(const Tags& item, const fs::path& path, Structure& structure) {
  const std::string type = item.text(tag::contour_type);
  const std::vector<double> numbers = all_numbers(item.bytes(tag::contour_data));
  const double count = static_cast<double>(numbers.size()) / 3;
  if (numbers.size() % 3 != 0 || item.number(tag::contour_point_count, count) > count ||
      numbers.empty() != item.text(tag::contour_data).empty()) {
    refuse_damaged(path,
                   "a contour does not hold the points that it claims, as three numbers each");
  }
  Contour contour{.image_uid = item.first(tag::contour_images).text(tag::referenced_instance),
                  .thickness_mm = std::min(item.number(tag::slab_thickness, 0), kFarthestMm)};
  if (type == "POINT") {
    contour.shape = Contour::Shape::point;
  } else if (type.starts_with("OPEN")) {
    contour.shape = Contour::Shape::open;
  } else if (!type.starts_with("CLOSED") && type != "INTERPOLATED_PLANAR" && !numbers.empty()) {
    structure.problem = formatted(
        "it has a contour of the kind '{}', which is not known to be closed. Export it again",
        excerpt(type));
  }
  // By PS3.3 C.8.8.6.2 of 2020, this leads from the contour to the middle of its slab.
  const std::vector<double> stated = all_numbers(item.bytes(tag::contour_offset));
  const Vector3 offset_mm = stated.size() == 3 ? Vector3(stated.data()) : Vector3::Zero();
  if (!offset_mm.isZero(0) && !(contour.thickness_mm > 0)) {
    structure.problem =
        "a contour has an offset to the middle of its slab, but no thickness, without which the "
        "standard allows none. Export it again";
  }
  contour.points_mm.reserve(numbers.size() / 3);
  for (std::size_t i = 0; i < numbers.size(); i += 3) {
    contour.points_mm.emplace_back(Vector3(&numbers[i]) + offset_mm);
  }
  structure.contours.push_back(std::move(contour));
}

/// Counts them without reading them.
void require_few_points(const std::vector<std::vector<Tags>>& structures, const fs::path& path) {
  std::int64_t count = 0;
  for (const std::vector<Tags>& contours : structures) {
    for (const Tags& contour : contours) {
      count += (std::ranges::count(contour.bytes(tag::contour_data), '\\') + 1) / 3;
    }
  }
  if (count > kMaxContourPoints) {
    refuse(path, "it has {} contour points, and the limit is {}. Export fewer structures", count,
           kMaxContourPoints);
  }
}

/// Programs differ on whether the first matrix acts first or last, so both must give one product.
Affine product_of(const std::vector<Tags>& matrices, const fs::path& path) {
  if (matrices.empty()) {
    refuse_damaged(path, "one of its registrations has no matrix");
  }
  Affine product = Affine::Identity();
  Affine reversed = product;
  for (const Tags& item : matrices) {
    const std::vector<double> numbers = all_numbers(item.bytes(tag::frame_matrix));
    if (numbers.size() != 16 ||
        !(Eigen::Vector4d(&numbers[12]) - Eigen::Vector4d::UnitW()).isZero(1e-5)) {
      refuse_damaged(path, "one of its matrices is not 16 numbers that end in 0 0 0 1");
    }
    Affine matrix = Affine::Identity();
    matrix.affine() = Eigen::Matrix<double, 3, 4, Eigen::RowMajor>(numbers.data());
    product = matrix * product;
    reversed = reversed * matrix;
  }
  constexpr double kReachMm = 1000;
  constexpr double kSameMm = 0.01;
  const Eigen::Matrix<double, 3, 4> gap = product.affine() - reversed.affine();
  if ((kReachMm * gap.leftCols<3>().norm()) + gap.col(3).norm() > kSameMm) {
    refuse(path,
           "it chains {} matrices whose order matters, and programs differ on which acts first. "
           "Export it again with their product as one matrix",
           matrices.size());
  }
  return product;
}

}  // namespace

bool is_foreign(const fs::path& path) {
  const auto file = start_of(path, tag::manufacturer);
  return !class_of(*file).empty() && Tags(file->GetDataSet()).text(tag::manufacturer) != "Ninefold";
}

DicomKind read_kind(const fs::path& path) {
  const std::string kind = class_of(*start_of(path, tag::sop_class));
  if (kind == kStructureSetClass) {
    return DicomKind::structures;
  }
  if (kind == kSegmentationClass || kind == kLabelMapClass) {
    return DicomKind::segmentation;
  }
  if (kind == kRegistrationClass) {
    return DicomKind::registration;
  }
  return kind == kDeformableClass ? DicomKind::deformable : DicomKind::other;
}

StructureSet structures_in(const Tags& top, const fs::path& path) {
  StructureSet set{patient_in(top), {}};
  const std::string usual_frame = top.first(tag::referenced_frames).text(tag::frame_uid);
  const std::string alphabet = top.text(tag::character_set);
  std::map<double, std::size_t> by_number;
  for (const Tags& item : top.items(tag::structures)) {
    const std::string frame = item.text(tag::referenced_frame_uid);
    if (!by_number.emplace(item.number(tag::structure_number, -1), set.structures.size()).second) {
      refuse_damaged(path, "two of its structures have one number");
    }
    set.structures.push_back({.number = item.text(tag::structure_number),
                              .name = to_utf8(item.text(tag::structure_name), alphabet),
                              .frame_uid = frame.empty() ? usual_frame : frame});
  }
  if (set.structures.empty() || !top.has(tag::structure_contours)) {
    refuse(path, "it is a structure set that is empty or truncated. Export it again");
  }
  const std::vector<Tags> drawn = top.items(tag::structure_contours);
  std::vector<std::vector<Tags>> contours;
  contours.reserve(drawn.size());
  for (const Tags& item : drawn) {
    contours.push_back(item.items(tag::contours));
  }
  require_few_points(contours, path);
  for (std::size_t i = 0; i < drawn.size(); ++i) {
    if (const auto owner = by_number.find(drawn[i].number(tag::referenced_structure, -1));
        owner != by_number.end()) {
      Structure& structure = set.structures[owner->second];
      structure.plane_step_mm = std::min(
          std::abs(drawn[i].first(tag::source_planes).number(tag::slice_spacing, 0)), kFarthestMm);
      if (const std::vector<double> rgb = drawn[i].numbers(tag::display_colour); rgb.size() == 3) {
        structure.colour = {rgb[0], rgb[1], rgb[2]};
      }
      for (const Tags& contour : contours[i]) {
        add_contour(contour, path, structure);
      }
    }
  }
  return set;
}

FrameRegistration registration_in(const Tags& top, const fs::path& path) {
  FrameRegistration object{
      top.text(tag::frame_uid), {}, standing_in(top.text(tag::series_description))};
  for (const Tags& item : top.items(tag::registrations)) {
    DicomIdentity scan{.frame_uid = item.text(tag::frame_uid)};
    for (const Tags& image : item.items(tag::referenced_images)) {
      scan.instances.push_back({image.text(tag::referenced_instance)});
    }
    object.items.push_back(
        {scan, product_of(item.first(tag::matrix_registration).items(tag::matrices), path)});
  }
  if (object.items.empty()) {
    refuse_damaged(path, "it holds no registration");
  }
  return object;
}

StructureSet read_structures(const fs::path& path) { return parse_object(path, structures_in); }

Segmentation read_segmentation(const fs::path& path) { return parse_object(path, segmentation_in); }

FrameRegistration read_registration(const fs::path& path) {
  return parse_object(path, registration_in);
}

}  // namespace ninefold::io::gdcm_side
