#pragma once

#include <filesystem>

#include "pipeline/io/dicom/structures.h"

namespace ninefold::therapy {

/// A structure for each label, with the label as its number. They are outlined on the image's
/// thickest slices, or else on those that lie most nearly across `normal`. Throws InputError,
/// starting with `name`, unless it is a label image.
io::ChosenStructures label_structures(const io::StoredImage& labels, const Vector3& normal,
                                      const std::filesystem::path& name);

}  // namespace ninefold::therapy
