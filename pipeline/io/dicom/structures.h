#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/io/dicom/objects.h"
#include "pipeline/io/image/image_source.h"

// The structures of a DICOM RTSTRUCT and the segments of a Segmentation, as label images.
namespace ninefold::io {

struct StructureName {
  std::filesystem::path file;
  std::string structure;
};

/// The two parts of `FILE#NAME`, unless a file really has that name or none has the first.
std::optional<StructureName> structure_name(const std::filesystem::path& path);

/// "RTSTRUCT" or "SEG", if the file is either.
std::optional<std::string_view> set_format(const std::filesystem::path& file);
/// Whether the image is drawn from outlines, and so can be had on any voxels.
bool is_structure(const ImageHeader& header);

/// A set, and those of its structures that were asked for.
struct ChosenStructures {
  std::filesystem::path file;
  StructureSet set;
  std::vector<std::size_t> chosen;
};
/// For `FILE#NAME` that one, and for a set all. Nothing for any other path. Throws InputError for a
/// fractional segment.
std::optional<ChosenStructures> read_chosen_structures(const std::filesystem::path& path);

ImageSource open_structure(const StructureName& name, const ReadOptions& options);
/// A segmentation's only segment, or its label map. Throws InputError, with the names to choose
/// from, for any other set.
ImageSource open_whole_set(const std::filesystem::path& file, const ReadOptions& options);

/// A line for each structure, each after a line end.
std::string list_structures(const std::filesystem::path& file);

}  // namespace ninefold::io
