#pragma once

#include <optional>
#include <string_view>

#include "pipeline/io/transform/transform_file.h"

// What a transform's name says. The rest of it is declared in transform_file.h.
namespace ninefold::io {

/// By its prefix or its ending.
std::optional<TransformFormat> stated_format(std::string_view name);

inline bool is_itk(TransformFormat format) { return format <= TransformFormat::itk_hdf5; }

}  // namespace ninefold::io
