#include <hdf5.h>
#include <pthread.h>

#include <array>
#include <chrono>
#include <stdexcept>
#include <utility>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/base/text.h"
#include "pipeline/io/itk/readers.h"

namespace ninefold::io::itk_side {
namespace {

constinit std::timed_mutex library_mutex;
constinit thread_local bool is_in_libraries = false;
constinit thread_local bool forks_with_lock = false;
/// This process was forked while another thread was inside them, so their state is half changed.
constinit bool libraries_are_torn = false;

/// The wait has a limit because the holder may itself be waiting to fork, for a trial.
void before_fork() {
  forks_with_lock = !is_in_libraries && !libraries_are_torn &&
                    library_mutex.try_lock_for(std::chrono::seconds(10));
}

void after_fork() {
  if (forks_with_lock) {
    library_mutex.unlock();
  }
}

void after_fork_in_child() {
  libraries_are_torn = !forks_with_lock && !is_in_libraries;
  after_fork();
}

[[maybe_unused]] const int kWatchesForks =
    pthread_atfork(before_fork, after_fork, after_fork_in_child);

std::timed_mutex& usable_mutex() {
  if (libraries_are_torn) {
    throw std::runtime_error(
        "this process was forked while another thread was in the middle of a file, so it cannot "
        "use this format. Start it afresh instead, as multiprocessing's spawn does");
  }
  return library_mutex;
}

locale_t c_locale() {
  static const locale_t locale = newlocale(LC_ALL_MASK, "C", nullptr);
  return locale;
}

}  // namespace

LibraryLock::LibraryLock() : lock_(usable_mutex()), host_locale_(uselocale(c_locale())) {
  is_in_libraries = true;
  H5Eget_auto2(H5E_DEFAULT, &hdf5_printer_, &hdf5_printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

LibraryLock::~LibraryLock() {
  H5Eset_auto2(H5E_DEFAULT, hdf5_printer_, hdf5_printer_data_);
  uselocale(host_locale_);
  is_in_libraries = false;
}

std::string cause_in(const std::string& message) {
  std::string_view line = "unknown cause";
  for (const std::string_view candidate : split(message, "\n")) {
    if (!candidate.starts_with("Reason: ")) {  // MetaImageIO appends a stale errno.
      line = trim(candidate);
    }
  }
  for (const std::string_view end_of_preamble : {"): ", "[nrrd] "}) {
    if (const auto at = line.find(end_of_preamble); at != std::string_view::npos) {
      line.remove_prefix(at + end_of_preamble.size());
    }
  }
  return std::string(line.substr(0, 200));
}

Voxels with_frames_last(const Voxels& voxels, std::int64_t inner, std::int64_t frames) {
  const std::int64_t outer = voxels.count() / (inner * frames);
  if (frames == 1 || outer == 1) {
    return voxels;
  }
  Voxels sorted(voxels.type(), voxels.count());
  visit_type(voxels.type(), [&]<typename T>(T) {
    const T* from = voxels.as<T>().data();
    for (std::int64_t block = 0; block < outer; ++block) {
      for (std::int64_t frame = 0; frame < frames; ++frame, from += inner) {
        std::copy_n(from, inner, sorted.as<T>().data() + (((frame * outer) + block) * inner));
      }
    }
  });
  return sorted;
}

void require_data_file(const fs::path& header, const fs::path& data) {
  if (std::error_code error; !fs::exists(data, error)) {
    refuse(header, "its voxels are in {}, which is missing. Keep the two files together",
           data.string());
  }
}

std::optional<double> unit_in_mm(std::string_view unit) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>(
      {{"Å Å å \\u00c5 angstrom ångström", 1e-7},
       {"nm nanometer nanometre", 1e-6},
       {"um µm μm \xb5m \\u00b5m \\u03bcm micron micrometer micrometre", 1e-3},
       {"mm millimeter millimetre", 1},
       {"cm centimeter centimetre", 10},
       {"dm decimeter decimetre", 100},
       {"m meter metre", 1e3}});
  std::string lower = lower_case(trim(unit));
  if (lower.size() > 4 && lower.ends_with('s')) {
    lower.pop_back();
  }
  for (const auto& [spellings, mm] : kUnits) {
    if (is_one_of(lower, spellings)) {
      return mm;
    }
  }
  return std::nullopt;
}

extern "C" const ItkModule ninefold_itk_module = {.open_tiff = open_tiff,
                                                  .open_nrrd = open_nrrd,
                                                  .open_metaimage = open_metaimage,
                                                  .open_minc = open_minc,
                                                  .read_binary_transform = read_binary_transform,
                                                  .read_hdf5_transform = read_hdf5_transform,
                                                  .matrix_of = matrix_of,
                                                  .binary_transform = binary_transform,
                                                  .hdf5_transform = hdf5_transform};

}  // namespace ninefold::io::itk_side
