#pragma once

#include <optional>
#include <vector>

#include "pipeline/io/dicom/objects.h"
#include "pipeline/io/gdcm/new_tags.h"

namespace ninefold::io::gdcm_side {

/// A Real World Value Mapping, by PS3.3 C.7.6.16.2.11. A file gives it for its stored numbers. Here
/// it is for the rescaled values, which are what is resampled.
struct ValueMapping {  // NOLINT(bugprone-exception-escape): GDCM's copies assert.
  NewTags item;        ///< With its label, its unit and any table.
  Rescale real_from_value;
  double low = 0;  ///< The values for which it holds.
  double high = 0;
  std::optional<Rescale> table_rescale;  ///< A table fits only numbers that are stored so.
};

/// Those of one of the source's volumes. Throws InputError if its slices disagree on them.
std::vector<ValueMapping> read_mappings(const DerivedSeries& series, std::int64_t frame);

/// For a slice that is stored with `rescale`.
void add_mappings(NewTags& image, const std::vector<ValueMapping>& mappings, const Rescale& rescale,
                  bool is_signed, const std::filesystem::path& name);

}  // namespace ninefold::io::gdcm_side
