#include "pipeline/jobs/scan_file.h"

#include <algorithm>
#include <utility>

#include "ninefold/error.h"
#include "pipeline/apply/resampler.h"
#include "pipeline/apply/result_header.h"
#include "pipeline/io/dicom/structures.h"
#include "pipeline/notes.h"
#include "pipeline/report/privacy.h"

namespace ninefold::jobs {

io::LoadedImage read_mask(ImageFile mask, const ImageFile& scan, const io::ImageHeader& header) {
  mask.read.option_prefix = scan.read.option_prefix;
  mask.read.keep_gaps = true;  // NaN is not above 0, whatever the rim holds.
  // A mask drawn on the image's own voxels shares its missing or wrong voxel size.
  const auto& spacing_mm = scan.read.spacing_mm;
  if (!mask.memory && io::structure_name(mask.path)) {
    io::require_same_frame(OpenedInput(mask).header().dicom, mask.path, header.dicom, scan.path);
    mask.read.canvas = header.grid;
    mask.read.canvas_dicom = header.dicom;
  } else if (spacing_mm && mask.memory) {
    if (Grid& grid = mask.memory->header.grid; grid.size == header.grid.size) {
      grid.world_from_index.scale(Vector3(spacing_mm->cwiseQuotient(grid.spacing_mm())));
    }
  } else if (spacing_mm) {
    mask.read.spacing_mm = spacing_mm;
    if (OpenedInput(mask).header().grid.size != header.grid.size) {
      mask.read.spacing_mm.reset();
    }
  }
  io::LoadedImage loaded = read_frame(mask);
  io::require_same_frame(loaded.header.dicom, mask.path, header.dicom, scan.path);
  return loaded;
}

LoadedScan load_scan(const ScanSource& source) {
  ImageFile file = source;
  file.read.keep_gaps = true;
  auto [image, header] = read_frame(file);
  const Image clean = io::is_integer(header.type) ? image : io::with_clean_background(image);
  LoadedScan loaded{source, {clean}, image, std::move(header)};
  loaded.header.annotations.orientation_is_guess = is_orientation_guessed(loaded.header);
  loaded.scan.is_handedness_guessed = loaded.header.annotations.orientation_is_guess;

  const auto read_beside = [&](const ImageFile& named) {
    const io::LoadedImage mask = read_mask(named, source, loaded.header);

    std::ranges::copy(mask.header.files, std::back_inserter(loaded.header.files));
    // No other tool is handed the mask, so where ITK would place it does not matter.
    std::ranges::copy_if(mask.header.warnings, std::back_inserter(loaded.header.warnings),
                         [](const Note& note) { return !has_code(note, "itk_geometry_differs"); });
    return mask.image;
  };
  if (source.mask) {
    loaded.scan.mask = read_beside({*source.mask, {}, source.mask_memory});
  }
  if (source.region) {
    loaded.scan.region = read_beside(*source.region);
  }
  return loaded;
}

ReadyScan prepare_scan(Backend& backend, LoadedScan loaded) {
  try {
    auto prepared = prepare(backend, loaded.scan);
    return {std::move(loaded), std::move(prepared)};
  } catch (const InputError& error) {
    const ScanSource& source = loaded.source;
    const std::string mask = source.mask ? " with the mask " + source.mask->string() : "";
    throw InputError(source.path.string() + mask + ": " + error.what());
  }
}

io::StoredImage resampled_frame(Backend& backend, const Image& image, const io::ImageHeader& header,
                                io::ImageHeader reference, const Mapping& moving_from_fixed) {
  io::StoredImage frame{{}, io::Voxels::view(image.voxels(), io::VoxelType::float32)};
  frame.header.grid = header.grid;
  frame.header.annotations.quantity = header.annotations.quantity;
  if (header.frames == 1) {
    frame.header.annotations.intent = header.annotations.intent;
  }
  reference.derivation = {header.dicom, reference.dicom, moving_from_fixed.trend()};
  reference.derivation->is_warped = !moving_from_fixed.is_linear();
  reference.warnings.clear();  // Some are its mask's, and its annotations have what counts.
  io::StoredImage made = Resampler(backend, frame.header, io::frames_of(frame), reference,
                                   {moving_from_fixed}, {.type = header.value_type()})
                             .whole();
  made.header.is_rounded = header.is_whole_ct();
  return made;
}

report::Input describe_input(const LoadedScan& loaded) {
  const ScanSource& source = loaded.source;
  report::Input input{
      .image = loaded.scan.image,
      .path = source.path.string(),
      .format = loaded.header.format,
      .mask_path = source.mask.value_or("").string(),
      .series = source.read.series.value_or(""),
      .fsl_from_index = loaded.header.fsl.fsl_from_index,
      .region_path = source.region ? source.region->path.string() : "",
      .region = loaded.scan.region,
      .modality = loaded.header.dicom ? report::modality_word(loaded.header.dicom->modality) : "",
      .is_orientation_guessed = loaded.scan.is_handedness_guessed};
  if (const auto& frame = source.read.frame) {
    input.frame = frame->mean ? "mean" : std::to_string(frame->index);
  }
  return input;
}

}  // namespace ninefold::jobs
