#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "pipeline/io/image/image_source.h"
#include "transforms/portable.h"

// Images with three numbers at each voxel, as displacement fields are.
namespace ninefold::io {

struct VectorImage {
  ImageHeader header;
  Vectors kind = Vectors::none;
  std::vector<Float3> vectors;
};

/// Throws InputError unless the image has three numbers at each voxel.
VectorImage read_vectors(const std::filesystem::path& path);

/// Vectors in LPS mm become a field as ITK writes one. FNIRT's become three frames of a NIfTI file.
void write_vectors(const std::filesystem::path& path, const ImageHeader& nodes, Vectors kind,
                   std::span<const Float3> vectors, OutputSet* set);

/// Whether the name ends as that of an image does which can hold vectors.
bool names_vector_image(const std::filesystem::path& path);

}  // namespace ninefold::io
