#include "ninefold/files.h"

#include "pipeline/io/image_file.h"
#include "pipeline/io/transform_file.h"

namespace ninefold {

LoadedFile read_image(const std::filesystem::path& path) {
  auto [image, header] = io::read_image(path);
  return {std::move(image), std::move(header.warnings)};
}

void write_image(const std::filesystem::path& path, const Image& image) {
  io::write_image(path, image, io::VoxelType::float32);
}

Affine read_transform(const std::string& name, const Grid& fixed, const Grid& moving) {
  return io::read_transform(name, {fixed, moving, {}, {}}).moving_from_fixed;
}

void write_transform(const std::string& name, const Affine& moving_from_fixed, const Grid& fixed,
                     const Grid& moving) {
  io::write_transform(name, moving_from_fixed, {fixed, moving, {}, {}});
}

}  // namespace ninefold
