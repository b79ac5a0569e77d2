#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "ninefold/options.h"
#include "pipeline/apply/inputs.h"
#include "pipeline/io/dicom/structures.h"
#include "pipeline/resample/mapping.h"

namespace ninefold::therapy {

/// The chosen structures, on the slices of the DICOM `series`. Points and open contours move as
/// they are. `drawn_on` is the scan that they come from, if that is known. Warns, with the file's
/// `name`, of each structure that does not arrive whole.
std::vector<io::Structure> move_structures(const io::ChosenStructures& from,
                                           const std::optional<io::ImageHeader>& drawn_on,
                                           const io::ImageHeader& series,
                                           const Mapping& moving_from_fixed,
                                           const std::filesystem::path& name, Inputs& inputs,
                                           const Monitor& monitor);

}  // namespace ninefold::therapy
