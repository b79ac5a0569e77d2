#pragma once

#include <string>
#include <string_view>

#include "pipeline/io/dicom/identity.h"

// How a DICOM output says how far to trust it.
namespace ninefold::io::gdcm_side {

/// A series' description, which every viewer lists. It starts with any doubts, and is cut to fit.
std::string flagged_description(const Standing& standing, std::string_view text);
/// The doubts with which such a description starts.
Standing standing_in(std::string_view description);
/// For a comment, of at most 64 letters.
std::string standing_comment(const Standing& standing);

}  // namespace ninefold::io::gdcm_side
