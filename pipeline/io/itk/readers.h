#pragma once

#include <clocale>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/io/modules.h"

// The entries of ItkModule, and what they share.
namespace ninefold::io::itk_side {

namespace fs = std::filesystem;

ImageSource open_tiff(const std::vector<fs::path>& files);
ImageSource open_nrrd(const fs::path& path);
ImageSource open_metaimage(const fs::path& path);
ImageSource open_minc(const fs::path& path);

std::vector<ItkRecord> read_binary_transform(const fs::path& path);
std::vector<ItkRecord> read_hdf5_transform(const fs::path& path);
Affine matrix_of(const ItkRecord& record, const fs::path& path);
std::string binary_transform(const ItkRecord& record);
std::string hdf5_transform(const ItkRecord& record);

/// Held around calls into ITK, NrrdIO and HDF5, which keep global state. While it is held, HDF5
/// prints no errors, and this thread has the C locale, in which they read numbers as files hold
/// them.
class LibraryLock {
 public:
  LibraryLock();
  LibraryLock(const LibraryLock&) = delete;
  LibraryLock& operator=(const LibraryLock&) = delete;
  ~LibraryLock();

 private:
  std::unique_lock<std::timed_mutex> lock_;
  locale_t host_locale_;
  int (*hdf5_printer_)(std::int64_t, void*) = nullptr;
  void* hdf5_printer_data_ = nullptr;
};

/// The last line of a library's message, which names the cause, without addresses.
std::string cause_in(const std::string& message);

/// Reorders voxels whose frame index runs right after the first `inner` of them.
Voxels with_frames_last(const Voxels& voxels, std::int64_t inner, std::int64_t frames);

/// Throws InputError, naming both, if the file that a header points to is missing.
void require_data_file(const fs::path& header, const fs::path& data);

/// Nothing for a unit that is not a known length.
std::optional<double> unit_in_mm(std::string_view unit);

}  // namespace ninefold::io::itk_side
