#include "pipeline/io/gdcm/value_mappings.h"

#include <cmath>
#include <utility>

#include "pipeline/io/base/refuse.h"

namespace ninefold::io::gdcm_side {
namespace {

[[noreturn]] void refuse_mapping(const std::filesystem::path& name, std::string_view cause) {
  refuse(name,
         "the scan's Real World Value Mapping cannot be kept, since {}. Write .nii.gz, which holds "
         "the values before that mapping",
         cause);
}

/// The first and the last stored number for which `item` holds.
std::pair<double, double> mapped_range(const Tags& item, bool is_signed) {
  const tag::Code first = code_of("RealWorldValueFirstValueMapped");
  const tag::Code last = code_of("RealWorldValueLastValueMapped");
  if (!item.has(first) || !item.has(last)) {
    return {-1e10, 1e10};
  }
  if (is_signed && item.binary<std::int16_t>(first) <= item.binary<std::int16_t>(last)) {
    return {item.binary<std::int16_t>(first), item.binary<std::int16_t>(last)};
  }
  return {item.binary<std::uint16_t>(first), item.binary<std::uint16_t>(last)};
}

std::vector<ValueMapping> mappings_in(const FrameTags& tags) {
  const double stated = tags.number(tag::rescale_group, tag::slope, 1);
  const Rescale rescale{stated == 0 ? 1 : stated,
                        tags.number(tag::rescale_group, tag::intercept, 0)};
  std::vector<Tags> items;
  for (const Tags& holder : {tags.own, tags.shared, tags.top}) {
    items = items.empty() ? holder.items(code_of("RealWorldValueMappingSequence")) : items;
  }
  std::vector<ValueMapping> mappings;
  for (const Tags& item : items) {
    ValueMapping& mapping = mappings.emplace_back();
    mapping.item.copy(item,
                      "LUTExplanation LUTLabel MeasurementUnitsCodeSequence "
                      "QuantityDefinitionSequence RealWorldValueLUTData");
    const double slope = item.binary<double>(code_of("RealWorldValueSlope")) / rescale.slope;
    mapping.real_from_value = {slope, item.binary<double>(code_of("RealWorldValueIntercept")) -
                                          (slope * rescale.intercept)};
    const auto [first, last] = mapped_range(item, tags.top.count(tag::is_signed) != 0);
    std::tie(mapping.low, mapping.high) = std::minmax(
        {(rescale.slope * first) + rescale.intercept, (rescale.slope * last) + rescale.intercept});
    if (!item.bytes(code_of("RealWorldValueLUTData")).empty()) {
      mapping.table_rescale = rescale;
    }
  }
  return mappings;
}

bool mappings_agree(const ValueMapping& a, const ValueMapping& b) {
  constexpr double kRounding = 1e-4;  // A rescale is decimal text.
  const auto [slope, intercept] = a.real_from_value;
  const double reach = std::abs(slope) * std::min(a.high - a.low, 1e5);
  const tag::Code table = code_of("RealWorldValueLUTData");
  return std::abs(b.real_from_value.slope - slope) <= kRounding * std::abs(slope) &&
         std::abs(b.real_from_value.intercept - intercept) <= kRounding * reach &&
         a.table_rescale == b.table_rescale &&
         a.item.view().bytes(table) == b.item.view().bytes(table);
}

}  // namespace

std::vector<ValueMapping> read_mappings(const DerivedSeries& series, std::int64_t frame) {
  const DicomIdentity& scan = *series.derivation.source;
  std::optional<SourceHeader> file;
  std::size_t open = scan.instances.size();
  std::vector<Tags> groups;
  std::vector<ValueMapping> mappings;
  for (const DicomPlane& plane : scan.volumes[frame]) {
    if (std::exchange(open, plane.instance) != plane.instance) {
      groups = file.emplace(scan.instances[open].file).tags().items(tag::frame_groups);
    }
    const Tags top = file->tags();
    const std::vector<ValueMapping> own =
        mappings_in({top, top.first(tag::shared_groups),
                     plane.frame < groups.size() ? groups[plane.frame] : Tags()});
    if (&plane == scan.volumes[frame].data()) {
      mappings = own;
    }
    if (mappings.empty()) {
      break;
    }
    if (!std::ranges::equal(mappings, own, mappings_agree)) {
      refuse_mapping(series.name, "it differs from slice to slice");
    }
    for (std::size_t i = 0; i < own.size(); ++i) {
      mappings[i].low = std::min(mappings[i].low, own[i].low);
      mappings[i].high = std::max(mappings[i].high, own[i].high);
    }
  }
  return mappings;
}

void add_mappings(NewTags& image, const std::vector<ValueMapping>& mappings, const Rescale& rescale,
                  bool is_signed, const std::filesystem::path& name) {
  std::vector<NewTags> items;
  for (const ValueMapping& mapping : mappings) {
    NewTags& item = items.emplace_back(mapping.item);
    const auto stored = [&](double value) {
      return std::round((value - rescale.intercept) / rescale.slope);
    };
    const auto [first, last] = std::minmax({stored(mapping.low), stored(mapping.high)});
    const double least = is_signed ? -32768 : 0;
    for (const auto& [keyword, number] : {std::pair("RealWorldValueFirstValueMapped", first),
                                          std::pair("RealWorldValueLastValueMapped", last)}) {
      const auto word =
          static_cast<std::uint16_t>(std::lround(std::clamp(number, least, least + 65535)));
      item.put_bytes(code_of(keyword), is_signed ? gdcm::VR::SS : gdcm::VR::US,
                     {reinterpret_cast<const char*>(&word), sizeof word});
    }
    if (!mapping.table_rescale) {
      const auto [slope, intercept] = mapping.real_from_value;
      item.put("RealWorldValueSlope", slope * rescale.slope)
          .put("RealWorldValueIntercept", intercept + (slope * rescale.intercept));
    } else if (mapping.table_rescale != rescale || first < least || last > least + 65535) {
      refuse_mapping(name, "it is a table for numbers that are now stored otherwise");
    }
  }
  if (!items.empty()) {
    image.put_items("RealWorldValueMappingSequence", items);
  }
}

}  // namespace ninefold::io::gdcm_side
