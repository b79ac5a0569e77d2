#pragma once

#include <gdcmDataSet.h>
#include <gdcmSequenceOfItems.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/io/text.h"

namespace ninefold::io::itk_side {

namespace tag {
enum Code : std::uint32_t {
  stored_class = 0x0002'0002,
  image_type = 0x0008'0008,
  sop_class = 0x0008'0016,
  instance_uid = 0x0008'0018,
  modality = 0x0008'0060,
  series_description = 0x0008'103e,
  slice_thickness = 0x0018'0050,
  repetition_time = 0x0018'0080,
  echo_number = 0x0018'0086,
  slice_spacing = 0x0018'0088,
  frame_duration = 0x0018'1242,
  timing_group = 0x0018'9112,
  images_in_mosaic = 0x0019'100a,
  series_uid = 0x0020'000e,
  series_number = 0x0020'0011,
  acquisition_number = 0x0020'0012,
  instance_number = 0x0020'0013,
  position = 0x0020'0032,
  orientation = 0x0020'0037,
  temporal_position = 0x0020'0100,
  content_group = 0x0020'9111,
  position_group = 0x0020'9113,
  orientation_group = 0x0020'9116,
  temporal_index = 0x0020'9128,
  samples_per_pixel = 0x0028'0002,
  photometric = 0x0028'0004,
  frame_count = 0x0028'0008,
  rows = 0x0028'0010,
  columns = 0x0028'0011,
  pixel_spacing = 0x0028'0030,
  bits_allocated = 0x0028'0100,
  is_signed = 0x0028'0103,
  intercept = 0x0028'1052,
  slope = 0x0028'1053,
  measures_group = 0x0028'9110,
  rescale_group = 0x0028'9145,
  frame_offsets = 0x3004'000c,
  dose_scaling = 0x3004'000e,
  detectors = 0x0054'0022,
  shared_groups = 0x5200'9229,
  frame_groups = 0x5200'9230,
  spectroscopy_data = 0x5600'0020,
  float_pixels = 0x7fe0'0008,
  double_pixels = 0x7fe0'0009,
  pixels = 0x7fe0'0010,
};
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

  [[nodiscard]] bool has(tag::Code code) const {
    return set_ != nullptr && set_->FindDataElement(gdcm::Tag(code));
  }
  [[nodiscard]] std::string_view bytes(tag::Code code) const {
    return has(code) ? bytes_in(set_->GetDataElement(gdcm::Tag(code)).GetByteValue()) : "";
  }
  [[nodiscard]] std::string text(tag::Code code) const { return std::string(trim(bytes(code))); }
  [[nodiscard]] std::vector<double> numbers(tag::Code code) const {
    return numbers_in(bytes(code));
  }
  [[nodiscard]] double number(tag::Code code, double fallback) const {
    const auto all = numbers(code);
    return all.empty() ? fallback : all.front();
  }
  /// A binary, unsigned value.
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
  [[nodiscard]] Tags first(tag::Code code) const {
    const auto all = items(code);
    return all.empty() ? Tags() : all.front();
  }

 private:
  const gdcm::DataSet* set_ = nullptr;
  gdcm::SmartPointer<gdcm::SequenceOfItems> owner_;
};

/// Finds a frame's value in its own functional group, the shared one, or the data set itself.
struct FrameTags {
  Tags top;
  Tags shared;
  Tags own;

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

}  // namespace ninefold::io::itk_side
