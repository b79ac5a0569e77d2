#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "pipeline/apply/image_input.h"
#include "pipeline/registration.h"
#include "pipeline/report/record.h"
#include "pipeline/resample/mapping.h"

namespace ninefold::jobs {

/// Where a scan comes from.
struct ScanSource : ImageFile {
  std::optional<std::filesystem::path> mask;
  std::optional<io::StoredImage> mask_memory;  ///< In place of that file.
  std::optional<ImageFile> region;
};

/// Copies are cheap, and share the voxels.
struct LoadedScan {
  ScanSource source;
  Scan scan;
  Image with_gaps;         ///< The scan's image, with NaN and infinity where the file has them.
  io::ImageHeader header;  ///< Its files and warnings include the mask's.
};

/// A scan on a back end, ready for any number of jobs there.
struct ReadyScan {
  LoadedScan loaded;
  std::shared_ptr<const PreparedScan> prepared;
};

/// A mask or a region of the scan that has `header`: an image, or a structure drawn on that scan.
io::LoadedImage read_mask(ImageFile mask, const ImageFile& scan, const io::ImageHeader& header);

/// Needs no back end, and may run on any thread.
LoadedScan load_scan(const ScanSource& source);
ReadyScan prepare_scan(Backend& backend, LoadedScan loaded);

/// The frame of a scan that was registered, on another grid.
io::StoredImage resampled_frame(Backend& backend, const Image& image, const io::ImageHeader& header,
                                io::ImageHeader reference, const Mapping& moving_from_fixed);

report::Input describe_input(const LoadedScan& loaded);

}  // namespace ninefold::jobs
