#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "pipeline/io/dicom/objects.h"
#include "pipeline/io/dicom/outlines.h"
#include "pipeline/io/image/image_source.h"

// A segment that is all or nothing becomes a structure, by the outlines of its pixels. Fractions,
// and a label map as a whole, are images.
namespace ninefold::io {

/// Adds the outlines of one slice as contours.
void add_outlines(const std::vector<Outline>& outlines, const Affine& world_from_pixel,
                  const Contour& like, Structure& structure);

/// Gives contours to the `chosen` structures of `set`, which is a copy of the segmentation's.
void outline_segments(const Segmentation& segmentation, const std::vector<std::size_t>& chosen,
                      StructureSet& set);

/// The voxels of all its frames and of those that it leaves out between them, unless the frames do
/// not form one stack.
std::optional<Grid> grid_of(const Segmentation& segmentation);

/// Whether it has any value but none and all.
bool is_fractional(const Segmentation& segmentation, const Structure& segment);
/// With values from 0 to 1.
ImageSource open_fraction(const Segmentation& segmentation, const Structure& segment,
                          const std::filesystem::path& file);
ImageSource open_label_map(const Segmentation& segmentation, const std::filesystem::path& file);

/// For where labels are needed.
[[noreturn]] void refuse_fraction(const std::filesystem::path& name);
void require_no_fraction(const ImageHeader& header, const std::filesystem::path& name);

}  // namespace ninefold::io
