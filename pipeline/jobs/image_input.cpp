#include "pipeline/jobs/image_input.h"

#include <format>

#include "ninefold/error.h"

namespace ninefold::jobs {
namespace {

const io::StoredImage& checked_memory(const ImageFile& image) {
  if (image.read.series || image.read.spacing_mm) {
    throw InputError(std::format("{0}series and {0}spacing are for files. Leave them out",
                                 image.read.option_prefix));
  }
  return *image.memory;
}

}  // namespace

OpenedInput::OpenedInput(const ImageFile& image) {
  if (image.memory) {
    memory_ = checked_memory(image);
  } else {
    file_.emplace(image.path, image.read);
  }
}

const io::ImageHeader& OpenedInput::header() const {
  return memory_ ? memory_->header : file_->header();
}

io::StoredImage OpenedInput::read() const { return memory_ ? *memory_ : file_->read(); }

io::LoadedImage read_frame(const ImageFile& image) {
  return image.memory ? io::copy_image(checked_memory(image), image.path, image.read)
                      : io::read_image(image.path, image.read);
}

}  // namespace ninefold::jobs
