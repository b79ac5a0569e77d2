#include "pipeline/apply/inputs.h"

#include <algorithm>

#include "pipeline/io/base/output_file.h"
#include "pipeline/io/modules.h"

namespace ninefold {

void Inputs::warn(const Note& note) {
  if (std::ranges::count(warnings_, note.message, &Note::message) == 0) {
    warnings_.push_back(note);
  }
}

void Inputs::note(const io::ImageHeader& header) {
  files_.insert(files_.end(), header.files.begin(), header.files.end());
  for (const Note& warning : header.warnings) {
    warn(warning);
  }
}

io::ImageHeader Inputs::header(const ImageFile& file) {
  io::ImageHeader header = OpenedInput(file).header();
  note(header);
  return header;
}

io::ImagePair Inputs::grids(const OriginalImages& originals) {
  io::ImagePair images;
  if (originals.fixed) {
    images.set_fixed(header(*originals.fixed), originals.fixed->path);
  }
  if (originals.moving) {
    images.set_moving(header(*originals.moving), originals.moving->path);
  }
  return images;
}

io::TransformFile Inputs::transform(const std::string& name, const io::ImagePair& images) {
  add(io::transform_path(name));
  io::TransformFile file = io::read_transform(name, images);
  files_.insert(files_.end(), file.parts.begin(), file.parts.end());
  doubt(file.standing);
  return file;
}

io::TransformFile Inputs::mapping(const std::string& name, const io::ImagePair& images) {
  add(io::transform_path(name));
  io::TransformFile file = io::read_mapping(name, images);
  files_.insert(files_.end(), file.parts.begin(), file.parts.end());
  doubt(file.standing);
  if (file.field_header) {
    note(*file.field_header);
  }
  return file;
}

void Inputs::check_output(const std::filesystem::path& output) const {
  io::check_outputs(std::span(&output, 1), files_);
  io::protect_dicom(output);
}

}  // namespace ninefold
