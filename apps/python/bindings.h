#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <oneapi/tbb/task_arena.h>

#include "apps/options/arguments.h"
#include "apps/python/interpreter.h"
#include "pipeline/apply/chain.h"
#include "pipeline/cohort/runner.h"
#include "pipeline/io/image/strided_array.h"

// ninefold._core, which is private: the package's Python files are the interface.
namespace ninefold::python {

namespace nb = nanobind;
using Path = std::filesystem::path;
using Rows = std::array<std::array<double, 4>, 4>;

struct StridedImage {
  io::ImageHeader header;
  io::StridedArray array;
};
using ImageArgument = std::variant<io::StoredImage, StridedImage, Path>;
/// Options as the command line spells them. Like paths, they are converted as file names are.
using Words = std::vector<Path>;

/// The devices that a process keeps open, and the scans that a batch keeps ready on them.
struct OpenEngine {
  explicit OpenEngine(const Device& device) : devices(device), runner(devices) {}

  /// Keeps all of `work` to the threads that were asked for.
  template <typename Work>
  auto run(const Work& work) const {
    return tbb::task_arena(devices.threads()).execute(work);
  }

  Devices devices;
  cohort::Runner runner;
};

/// Throws InputError, starting with `subject`, unless the matrix is affine and invertible.
Affine to_affine(const Rows& rows, std::string_view subject);
Rows to_rows(const Affine& affine);
/// Text that may quote a file name, which need not be UTF-8.
nb::object to_python(std::string_view text);
/// As `os.fsdecode` gives it.
nb::object to_file_name(const Path& path);

/// Names the file in `input`, or hands it the image in memory, which is then called by its role.
/// For `may_reverse`, see `ImageFile::order`.
void take_image(ImageFile& input, const ImageArgument& image, const std::string& role,
                bool may_reverse = false);
/// A DICOM series' UID, frame of reference and first file, and then each image's UID and class.
/// It is empty for any other scan.
using SeriesWords = std::vector<Path>;
/// A transform's fixed and moving series, its verdict as a number, and whether it joins two
/// patients.
using Origin = std::tuple<SeriesWords, SeriesWords, std::optional<int>, bool>;
using FoundMatrix = std::pair<Rows, Origin>;
nb::list series_words(const io::Identity& series);
Link to_link(const FoundMatrix& found, std::string_view subject);
/// A warp, and if it is the whole of a result, that result's linear part.
using FoundWarp = std::pair<Mapping, std::optional<FoundMatrix>>;
Link to_link(const FoundWarp& found);

/// A scan's size, its LPS from index, its name, whether FSL reads it, and any FSL from index.
using Placement = std::tuple<Size3, Rows, Path, bool, std::optional<Rows>>;
using End = std::optional<std::variant<Placement, io::StoredImage, Path>>;
/// The header of the image at one end of a transform, and the name that a file may quote.
std::pair<io::ImageHeader, Path> header_of(const End& end);
/// Adds their files to `files`.
io::ImagePair pair_of(const End& fixed, const End& moving, std::vector<Path>& files);
/// Throws InputError for a file that only its two images give a direction, unless both are there.
void require_ends(const Path& name, const End& fixed, const End& moving);

/// Any of the options that say how to register.
cli::Arguments read_words(const Words& words);

void bind_images(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_transforms(nb::module_& module);
void bind_warps(nb::module_& module);
void bind_apply(nb::module_& module);
void bind_registration(nb::module_& module);
void bind_batch(nb::module_& module);
void bind_evaluate(nb::module_& module);
void bind_series(nb::module_& module);

}  // namespace ninefold::python
