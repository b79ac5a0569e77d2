#include "pipeline/apply/image_input.h"

#include "ninefold/error.h"
#include "pipeline/io/dicom/structures.h"
#include "transforms/formatted.h"

namespace ninefold {
namespace {

void check_memory(const ImageFile& image) {
  if (image.read.series || image.read.spacing_mm) {
    throw InputError(formatted("{0}series and {0}spacing are for files. Leave them out",
                               image.read.option_prefix));
  }
}

}  // namespace

OpenedInput::OpenedInput(const ImageFile& image) : image_(image) {
  if (image.memory) {
    check_memory(image);
  } else {
    file_.emplace(image.path, image.read);
  }
}

const io::ImageHeader& OpenedInput::header() const {
  return file_ ? file_->header() : image_.memory->header;
}

io::StoredImage OpenedInput::read() const {
  if (file_) {
    return file_->read();
  }
  io::StoredImage image = *image_.memory;
  if (image_.order != io::Order::first_fastest) {
    image.voxels = io::gather(io::array_of(image.voxels, image.header.grid.size, image_.order));
  }
  return image;
}

io::StoredImage OpenedInput::read_on(const Grid& canvas, const io::Identity& scan) const {
  if (!io::is_structure(header())) {
    return read();
  }
  io::ReadOptions options = image_.read;
  options.canvas = canvas;
  options.canvas_dicom = scan;
  return io::read_stored(image_.path, options);
}

io::FrameSource OpenedInput::frames() const {
  if (image_.frames) {
    return image_.frames;
  }
  return file_ ? file_->frames() : io::frames_of(read());
}

io::LoadedImage read_frame(const ImageFile& image) {
  return image.memory ? io::copy_image(OpenedInput(image).read(), image.path, image.read)
                      : io::read_image(image.path, image.read);
}

}  // namespace ninefold
