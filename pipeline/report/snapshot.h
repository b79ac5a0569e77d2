#pragma once

#include <string>

#include "pipeline/report/record.h"

// Both return the bytes of a PNG file, and draw the fixed scan's outline over the moving scan.
namespace ninefold::report {

/// Three planes before and after, with the verdict and the nine numbers.
std::string snapshot_png(const Record& record);

/// Three planes after, side by side and unlabelled, each within `pixels` square.
std::string thumbnail_png(const Record& record, int pixels = 160);

}  // namespace ninefold::report
