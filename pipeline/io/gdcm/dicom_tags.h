#pragma once

#include <gdcmDataSet.h>
#include <gdcmPrivateTag.h>
#include <gdcmSequenceOfFragments.h>
#include <gdcmSequenceOfItems.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/io/base/text.h"
#include "pipeline/io/dicom/identity.h"

namespace ninefold::io::gdcm_side {

namespace tag {
enum Code : std::uint32_t {
  stored_class = 0x0002'0002,
  character_set = 0x0008'0005,
  image_type = 0x0008'0008,
  sop_class = 0x0008'0016,
  instance_uid = 0x0008'0018,
  acquisition_date = 0x0008'0022,
  acquisition_time = 0x0008'0032,
  modality = 0x0008'0060,
  manufacturer = 0x0008'0070,
  series_description = 0x0008'103e,
  referenced_images = 0x0008'1140,
  referenced_instance = 0x0008'1155,
  source_images = 0x0008'2112,
  derivation_group = 0x0008'9124,
  complex_component = 0x0008'9208,
  patient_name = 0x0010'0010,
  patient_id = 0x0010'0020,
  birth_date = 0x0010'0030,
  scanning_sequence = 0x0018'0020,
  slice_thickness = 0x0018'0050,
  repetition_time = 0x0018'0080,
  echo_time = 0x0018'0081,
  inversion_time = 0x0018'0082,
  echo_number = 0x0018'0086,
  slice_spacing = 0x0018'0088,
  trigger_time = 0x0018'1060,
  frame_time = 0x0018'1063,
  frame_time_vector = 0x0018'1065,
  half_life = 0x0018'1075,
  frame_duration = 0x0018'1242,
  phase_direction = 0x0018'1312,
  patient_position = 0x0018'5100,
  frame_date_time = 0x0018'9074,
  directionality = 0x0018'9075,
  gradient_group = 0x0018'9076,
  effective_echo_time = 0x0018'9082,
  b_value = 0x0018'9087,
  gradient = 0x0018'9089,
  timing_group = 0x0018'9112,
  echo_group = 0x0018'9114,
  diffusion_group = 0x0018'9117,
  cardiac_group = 0x0018'9118,
  enhanced_duration = 0x0018'9220,
  frame_type_group = 0x0018'9226,
  b_matrix_group = 0x0018'9601,
  b_matrix = 0x0018'9602,
  images_in_mosaic = 0x0019'100a,
  series_uid = 0x0020'000e,
  series_number = 0x0020'0011,
  acquisition_number = 0x0020'0012,
  instance_number = 0x0020'0013,
  position = 0x0020'0032,
  orientation = 0x0020'0037,
  frame_uid = 0x0020'0052,
  temporal_position = 0x0020'0100,
  image_comments = 0x0020'4000,
  content_group = 0x0020'9111,
  position_group = 0x0020'9113,
  orientation_group = 0x0020'9116,
  temporal_index = 0x0020'9128,
  trigger_delay = 0x0020'9153,
  dimension_indices = 0x0020'9157,
  samples_per_pixel = 0x0028'0002,
  photometric = 0x0028'0004,
  frame_count = 0x0028'0008,
  rows = 0x0028'0010,
  columns = 0x0028'0011,
  pixel_spacing = 0x0028'0030,
  bits_allocated = 0x0028'0100,
  is_signed = 0x0028'0103,
  padding_value = 0x0028'0120,
  intercept = 0x0028'1052,
  slope = 0x0028'1053,
  rescale_type = 0x0028'1054,
  measures_group = 0x0028'9110,
  rescale_group = 0x0028'9145,
  energy_vector = 0x0054'0010,
  tracers = 0x0054'0016,
  detector_vector = 0x0054'0020,
  detectors = 0x0054'0022,
  phase_vector = 0x0054'0030,
  rotation_vector = 0x0054'0050,
  interval_vector = 0x0054'0060,
  time_slot_vector = 0x0054'0070,
  slice_vector = 0x0054'0080,
  view_vector = 0x0054'0090,
  time_slice_vector = 0x0054'0100,
  decay_correction = 0x0054'1102,
  reference_time = 0x0054'1300,
  image_index = 0x0054'1330,
  segmentation_type = 0x0062'0001,
  segments = 0x0062'0002,
  segment_number = 0x0062'0004,
  segment_label = 0x0062'0005,
  segment_group = 0x0062'000a,
  referenced_segment = 0x0062'000b,
  segment_colour = 0x0062'000d,
  full_fraction = 0x0062'000e,
  registrations = 0x0070'0308,
  matrix_registration = 0x0070'0309,
  matrices = 0x0070'030a,
  frame_offsets = 0x3004'000c,
  dose_scaling = 0x3004'000e,
  referenced_frames = 0x3006'0010,
  contour_images = 0x3006'0016,
  structures = 0x3006'0020,
  structure_number = 0x3006'0022,
  referenced_frame_uid = 0x3006'0024,
  structure_name = 0x3006'0026,
  display_colour = 0x3006'002a,
  structure_contours = 0x3006'0039,
  contours = 0x3006'0040,
  contour_type = 0x3006'0042,
  slab_thickness = 0x3006'0044,
  contour_offset = 0x3006'0045,
  contour_point_count = 0x3006'0046,
  source_planes = 0x3006'004a,
  contour_data = 0x3006'0050,
  referenced_structure = 0x3006'0084,
  frame_matrix = 0x3006'00c6,
  shared_groups = 0x5200'9229,
  frame_groups = 0x5200'9230,
  spectroscopy_data = 0x5600'0020,
  float_pixels = 0x7fe0'0008,
  double_pixels = 0x7fe0'0009,
  pixels = 0x7fe0'0010,
  nowhere = 0xffff'fffe,
};

/// A maker's tag, whose place depends on the block that its owner has reserved.
struct Private {
  std::uint16_t group;
  std::uint16_t element;
  const char* owner;
};
inline constexpr Private philips_b_value{0x2001, 0x03, "Philips Imaging DD 001"};
inline constexpr Private philips_phase{0x2001, 0x08, "Philips Imaging DD 001"};
inline constexpr Private philips_frame_group{0x2005, 0x0f, "Philips MR Imaging DD 005"};
inline constexpr Private philips_b_number{0x2005, 0x12, "Philips MR Imaging DD 005"};
inline constexpr Private philips_gradient_number{0x2005, 0x13, "Philips MR Imaging DD 005"};
inline constexpr Private philips_spin_label{0x2005, 0x29, "Philips MR Imaging DD 005"};
inline constexpr Private philips_diffusion_order{0x2005, 0x96, "Philips MR Imaging DD 006"};
inline constexpr Private siemens_image_header{0x0029, 0x10, "SIEMENS CSA HEADER"};
inline constexpr Private philips_suv_factor{0x7053, 0x00, "Philips PET Private Group"};
inline constexpr Private philips_activity_factor{0x7053, 0x09, "Philips PET Private Group"};
inline constexpr Private ge_scan_time{0x0009, 0x0d, "GEMS_PETD_01"};
inline constexpr Private siemens_decay_time{0x0071, 0x22, "SIEMENS MED PT"};
inline constexpr Private uih_tiles{0x0065, 0x51, "Image Private Header"};
}  // namespace tag

inline std::string_view bytes_in(const gdcm::ByteValue* value) {
  return value != nullptr ? std::string_view(value->GetPointer(), value->GetLength()) : "";
}

inline std::vector<double> numbers_in(std::string_view text) {
  std::vector<double> numbers;
  for (const std::string_view word : split(text, "\\")) {
    if (const auto number = to_number(trim(word.substr(0, word.find('\0'))))) {
      numbers.push_back(*number);
    }
  }
  return numbers;
}

/// A data set, or an item inside one. What is absent reads as empty.
class Tags {
 public:
  Tags() = default;
  explicit Tags(const gdcm::DataSet& set,
                const gdcm::SmartPointer<gdcm::SequenceOfItems>& owner = {})
      : set_(&set), owner_(owner) {}

  /// Where the tag is in this data set. If it is absent, that is a place where nothing is.
  [[nodiscard]] tag::Code place_of(const tag::Private& which) const {
    const gdcm::PrivateTag wanted(which.group, which.element, which.owner);
    const bool found = set_ != nullptr && set_->FindDataElement(wanted);
    return found ? tag::Code(set_->GetDataElement(wanted).GetTag().GetElementTag()) : tag::nowhere;
  }
  /// The same, or its usual place if its group names no owner, which anonymisers drop.
  [[nodiscard]] tag::Code likely_place_of(const tag::Private& which) const {
    const std::uint32_t group = std::uint32_t{which.group} << 16;
    const tag::Code place = place_of(which);
    return has(place) || has(tag::Code(group | 0x10)) ? place
                                                      : tag::Code(group | 0x1000 | which.element);
  }
  [[nodiscard]] bool has(tag::Code code) const {
    return set_ != nullptr && set_->FindDataElement(gdcm::Tag(code));
  }
  [[nodiscard]] std::string_view bytes(tag::Code code) const {
    return has(code) ? bytes_in(set_->GetDataElement(gdcm::Tag(code)).GetByteValue()) : "";
  }
  [[nodiscard]] bool is_encapsulated(tag::Code code) const {
    return has(code) && set_->GetDataElement(gdcm::Tag(code)).GetSequenceOfFragments() != nullptr;
  }
  [[nodiscard]] std::string text(tag::Code code) const { return std::string(trim(bytes(code))); }
  [[nodiscard]] std::vector<double> numbers(tag::Code code) const {
    return numbers_in(bytes(code));
  }
  [[nodiscard]] double number(tag::Code code, double fallback) const {
    const auto all = numbers(code);
    return all.empty() ? fallback : all.front();
  }
  /// A binary value, or 0 past the last.
  template <typename T>
  [[nodiscard]] T binary(tag::Code code, std::size_t index = 0) const {
    T value{};
    if (const std::string_view raw = bytes(code); raw.size() >= (index + 1) * sizeof value) {
      std::memcpy(&value, &raw[index * sizeof value], sizeof value);
    }
    return value;
  }
  /// A binary, unsigned value of either width.
  [[nodiscard]] std::int64_t count(tag::Code code) const {
    std::uint32_t value = 0;
    const std::string_view raw = bytes(code).substr(0, sizeof value);
    std::ranges::copy(raw, reinterpret_cast<char*>(&value));
    return value;
  }
  [[nodiscard]] std::vector<Tags> items(tag::Code code) const {
    std::vector<Tags> found;
    if (const auto sequence =
            has(code) ? set_->GetDataElement(gdcm::Tag(code)).GetValueAsSQ() : nullptr) {
      for (std::size_t i = 1; i <= sequence->GetNumberOfItems(); ++i) {
        found.emplace_back(sequence->GetItem(i).GetNestedDataSet(), sequence);
      }
    }
    return found;
  }
  [[nodiscard]] Tags item(tag::Code code, std::size_t index) const {
    const auto all = items(code);
    return index < all.size() ? all[index] : Tags();
  }
  [[nodiscard]] Tags first(tag::Code code) const { return item(code, 0); }
  [[nodiscard]] std::vector<tag::Code> codes() const {
    std::vector<tag::Code> found;
    if (set_ != nullptr) {
      for (const gdcm::DataElement& element : set_->GetDES()) {
        found.push_back(tag::Code(element.GetTag().GetElementTag()));
      }
    }
    return found;
  }

 private:
  const gdcm::DataSet* set_ = nullptr;
  gdcm::SmartPointer<gdcm::SequenceOfItems> owner_;
};

/// `character_set` is the data set's own.
std::string to_utf8(const std::string& text, std::string_view character_set);
DicomPatient patient_in(const Tags& top);
/// The first three numbers of a field in Siemens' private header.
std::vector<double> csa_numbers(const Tags& top, const std::string& name);

/// Finds a frame's value in its own functional group, the shared one, or the data set itself.
struct FrameTags {
  Tags top;
  Tags shared;
  Tags own;

  /// In a multi-frame file, Philips keeps what a single frame's header would say in its own group.
  [[nodiscard]] Tags single() const {
    const tag::Code group = own.place_of(tag::philips_frame_group);
    return own.has(group) ? own.first(group) : top;
  }
  [[nodiscard]] Tags holder(tag::Code group, tag::Code code) const {
    for (const Tags& tags : {own.first(group), shared.first(group), top}) {
      if (!tags.bytes(code).empty()) {
        return tags;
      }
    }
    return top.first(tag::detectors);  // Where nuclear medicine keeps its geometry.
  }
  [[nodiscard]] std::vector<double> numbers(tag::Code group, tag::Code code) const {
    return holder(group, code).numbers(code);
  }
  [[nodiscard]] double number(tag::Code group, tag::Code code, double fallback) const {
    return holder(group, code).number(code, fallback);
  }
};

}  // namespace ninefold::io::gdcm_side
