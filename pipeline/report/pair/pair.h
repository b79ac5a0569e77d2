#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/report/record.h"

// One registration, in each of the forms in which it is read.
namespace ninefold::report {

/// The text of result.json. docs/results.md describes its fields.
std::string result_json(const Record& record);

/// report.html: one file that loads nothing. It shows the landscape if the result holds one.
std::string report_html(const Record& record, int threads);

/// The bytes of a PNG file: three planes before and after, with the fixed scan's outline over the
/// moving scan, the verdict and the nine numbers.
std::string snapshot_png(const Record& record);

struct ParameterRow {
  std::string_view name;
  std::array<std::string, 3> values;
  std::string_view unit;
};

/// Rotation, translation, scale and any fitted shear, rounded for a person to read.
std::vector<ParameterRow> parameter_rows(const Record& record);

/// The size of a result's warp, on one line.
std::string warp_text(const Record& record);

/// A few lines for a terminal: the verdict and why, the numbers, the rival, the device and the
/// time.
std::string summary_text(const Record& record);

}  // namespace ninefold::report
