#include "pipeline/io/dicom/structures.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/dicom/segments.h"
#include "pipeline/io/dicom/slab_drawing.h"
#include "pipeline/io/modules.h"
#include "transforms/formatted.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStructureFormat = "RTSTRUCT";
constexpr std::string_view kSegmentFormat = "SEG";

/// A segmentation's structures have contours only once they are outlined.
struct SetFile {
  StructureSet set;
  std::optional<Segmentation> segmentation = {};
};

/// `typed` is for messages.
SetFile read_set(const fs::path& file, const fs::path& typed) {
  require_readable(file);
  const auto format = set_format(file);
  if (!format) {
    refuse(typed,
           "there is no such file, and {} is not a DICOM structure set (RTSTRUCT) or segmentation",
           file.string());
  }
  if (format == kStructureFormat) {
    return {dicom_module().read_structures(file)};
  }
  Segmentation segmentation = dicom_module().read_segmentation(file);
  return {segmentation.set, segmentation};
}

std::string contours_text(const Structure& structure) {
  using enum Contour::Shape;
  std::string text;
  for (const auto& [shape, noun] :
       {std::pair(closed, "contour"), std::pair(open, "open contour"), std::pair(point, "point")}) {
    if (const auto count = std::ranges::count(structure.contours, shape, &Contour::shape)) {
      text += formatted("{}{} {}{}", text.empty() ? "" : ", ", count, noun, count > 1 ? "s" : "");
    }
  }
  return text.empty() ? "empty" : text;
}

std::string structure_lines(const SetFile& read) {
  std::string text;
  for (const Structure& structure : read.set.structures) {
    text += formatted("\n  {:>4}  {} ({})", excerpt(structure.number), excerpt(structure.name),
                      read.segmentation ? "segment" : contours_text(structure));
  }
  return text;
}

/// By its exact name, or else by its name in any case, or else by its number.
std::size_t choose_structure(const SetFile& read, std::string_view typed, const fs::path& name) {
  const StructureSet& set = read.set;
  const std::string wanted(trim(typed));
  const std::string folded = folded_case(wanted);
  const std::array<std::function<bool(const Structure&)>, 3> ways = {
      [&](const Structure& structure) { return structure.name == wanted; },
      [&](const Structure& structure) { return folded_case(structure.name) == folded; },
      [&](const Structure& structure) { return structure.number == wanted; }};
  for (const auto& matches : ways) {
    const auto count = wanted.empty() ? 0 : std::ranges::count_if(set.structures, matches);
    if (count > 1) {
      refuse(name, "{} structures have this name. Put the number of one after the #:{}", count,
             structure_lines(read));
    }
    if (count == 1) {
      return std::ranges::find_if(set.structures, matches) - set.structures.begin();
    }
  }
  refuse(name, "there is no such structure. Put one of these names or numbers after the #:{}",
         structure_lines(read));
}

/// `typed` is for messages.
ImageSource image_of(SetFile read, std::size_t index, const fs::path& file, const fs::path& typed,
                     const ReadOptions& options) {
  if (options.spacing_mm) {
    refuse(typed, "a structure lies where it was drawn, so {}spacing does not apply. Leave it out",
           options.option_prefix);
  }
  const Structure& structure = read.set.structures[index];
  std::optional<Grid> grid = options.canvas;
  if (const auto& segmentation = read.segmentation) {
    if (is_fractional(*segmentation, structure)) {
      return open_fraction(*segmentation, structure, file);
    }
    outline_segments(*segmentation, {index}, read.set);
    grid = grid ? grid : grid_of(*segmentation);
  }
  Slabs solid =
      slabs_of(structure, read.set, options.canvas_dicom.get(), grid.value_or(Grid{}), typed);
  ImageSource source;
  ImageHeader& header = source.header;
  header.grid = grid ? *grid : grid_around(solid);
  header.type = VoxelType::uint8;
  header.format = read.segmentation ? kSegmentFormat : kStructureFormat;
  header.files = {file};
  header.fsl.known = false;
  header.annotations.intent.code = Intent::kLabels;
  header.dicom = std::make_shared<const DicomIdentity>(identity_of(structure, read.set));
  source.voxels = [solid = std::move(solid), grid = header.grid, typed] {
    Voxels voxels = draw_slabs(solid, grid);
    if (std::memchr(voxels.bytes().data(), 1, voxels.bytes().size()) == nullptr) {
      refuse(typed,
             "it is empty on this grid, as it covers no voxel's centre. It is very small, or was "
             "drawn on another scan");
    }
    return voxels;
  };
  return source;
}

}  // namespace

std::optional<StructureName> structure_name(const fs::path& path) {
  const std::string& text = path.native();
  std::error_code absent;
  if (text.find('#') == std::string::npos || fs::exists(path, absent)) {
    return std::nullopt;
  }
  std::optional<StructureName> name;  // A folder, a file and a structure may each have a # in them.
  for (std::size_t at = 0; (at = text.find('#', at + 1)) != std::string::npos;) {
    if (fs::is_regular_file(text.substr(0, at), absent)) {
      name = {text.substr(0, at), text.substr(at + 1)};
    }
  }
  return name;
}

std::optional<std::string_view> set_format(const fs::path& file) {
  const DicomKind kind = dicom_kind(file);
  if (kind == DicomKind::structures) {
    return kStructureFormat;
  }
  return kind == DicomKind::segmentation ? std::optional(kSegmentFormat) : std::nullopt;
}

bool is_structure(const ImageHeader& header) {
  return header.format == kStructureFormat || header.format == kSegmentFormat;
}

std::optional<ChosenStructures> read_chosen_structures(const fs::path& path) {
  const auto name = structure_name(path);
  if (!name && !set_format(path)) {
    return std::nullopt;
  }
  const fs::path file = name ? name->file : path;
  SetFile read = read_set(file, path);
  std::vector<std::size_t> chosen(read.set.structures.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  if (name) {
    chosen = {choose_structure(read, name->structure, path)};
  }
  if (read.segmentation) {
    for (const std::size_t i : chosen) {
      if (is_fractional(*read.segmentation, read.set.structures[i])) {
        refuse_fraction(file.string() + '#' + excerpt(read.set.structures[i].name));
      }
    }
    outline_segments(*read.segmentation, chosen, read.set);
  }
  return ChosenStructures{file, std::move(read.set), chosen};
}

ImageSource open_structure(const StructureName& name, const ReadOptions& options) {
  const fs::path whole = name.file.string() + '#' + name.structure;
  SetFile read = read_set(name.file, whole);
  const std::size_t index = choose_structure(read, name.structure, whole);
  return image_of(std::move(read), index, name.file, whole, options);
}

ImageSource open_whole_set(const fs::path& file, const ReadOptions& options) {
  SetFile read = read_set(file, file);
  if (read.segmentation && read.segmentation->type == Segmentation::Type::label_map) {
    return open_label_map(*read.segmentation, file);
  }
  if (!read.segmentation || read.set.structures.size() > 1) {
    refuse(file, "it is a {}. Name one of its {}, as '{}#NAME':{}",
           read.segmentation ? "segmentation" : "structure set",
           read.segmentation ? "segments" : "structures", file.string(), structure_lines(read));
  }
  return image_of(std::move(read), 0, file, file, options);
}

std::string list_structures(const fs::path& file) { return structure_lines(read_set(file, file)); }

}  // namespace ninefold::io
