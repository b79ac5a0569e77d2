#pragma once

#include <vector>

#include "pipeline/io/dicom/outlines.h"

// Both take outlines that have the inside on their left, and that do not cross.
namespace ninefold::therapy {

/// Without the points that change an outline by less than `tolerance`, and without the outlines
/// that are then left with no area.
std::vector<io::Outline> simplified(const std::vector<io::Outline>& outlines, double tolerance);

/// Joins each hole to the outline around it by a channel of no width, as PS3.3 C.8.8.6.3 has it.
/// Some readers take an outline within another for a hole and some do not, but all draw this alike.
std::vector<io::Outline> with_keyholes(std::vector<io::Outline> outlines);

}  // namespace ninefold::therapy
