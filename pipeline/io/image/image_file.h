#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ninefold/image.h"
#include "ninefold/result.h"
#include "pipeline/io/base/voxels.h"
#include "pipeline/io/dicom/identity.h"
#include "pipeline/io/image/annotations.h"

// Every function here may be called from several threads at once. Bad input throws InputError,
// whose message starts with the file's name.
namespace ninefold::io {

/// NIfTI's names for the space of each matrix: 1 scanner, 2 aligned, 3 Talairach, 4 MNI, ...
struct FormCodes {
  int qform = 1;
  int sform = 1;
};

/// How FSL takes a file. Its matrices go by the header as stored, not by the placed grid.
struct FslView {
  /// To FSL's millimetres. Empty for a format that FSL reads once converted, grid unchanged.
  std::optional<Affine> fsl_from_index = {};
  bool known = true;  ///< Not for DICOM, whose voxels each converter orders in its own way.
};

/// What a file says of its image.
struct ImageHeader {
  Grid grid;
  std::int64_t frames = 1;
  double frame_step_s = 1;
  VoxelType type = VoxelType::float32;  ///< As stored.
  Rescale rescale;
  FormCodes codes;
  Annotations annotations;
  FslView fsl;
  std::string format;                        ///< Such as "NIfTI" or "DICOM".
  std::vector<std::filesystem::path> files;  ///< Every file that the image is read from.
  std::vector<Note> warnings;                ///< Each message names the file.
  Identity dicom;
  std::optional<Derivation> derivation;  ///< Of an image that is to be written as DICOM.
  bool is_rounded = false;  ///< It is to be written as int16, if that holds its values.

  [[nodiscard]] bool is_whole_ct() const { return dicom && dicom->is_whole_ct; }
  /// The type that holds the values: the stored one, or float32 for scaled integers.
  [[nodiscard]] VoxelType value_type() const {
    return is_integer(type) && !rescale.is_identity() ? VoxelType::float32 : type;
  }
};

/// One frame of a 4-D image, counted from 0, or their mean.
struct FrameChoice {
  std::int64_t index = 0;
  bool mean = false;
};

struct ReadOptions {
  std::optional<FrameChoice> frame;   ///< By default frame 0, or the mean if that is faint.
  std::optional<std::string> series;  ///< A DICOM series' number or UID.
  std::optional<Vector3> spacing_mm;  ///< Replaces the file's voxel size.
  bool require_spacing = true;  ///< Otherwise a file with no voxel size gets 1 mm, and a warning.
  /// How messages spell these options: "--fixed-" gives "--fixed-series".
  std::string option_prefix = "--";
  bool keep_gaps = false;  ///< `read_image` leaves NaN and infinity as they are.
  /// A structure has no voxels of its own, and is drawn on these. Images keep theirs.
  std::optional<Grid> canvas = {};
  Identity canvas_dicom = {};  ///< If it was drawn on this series, the slices give its thickness.
};

/// "N" or "mean".
FrameChoice parse_frame(std::string_view text);
/// "X,Y,Z", or one number for all three.
Vector3 parse_spacing(std::string_view text);

/// Reads no voxels, so it does not notice every kind of damage, and takes colours and vectors too.
ImageHeader read_header(const std::filesystem::path& path, const ReadOptions& options = {});

using NiftiBytes = std::array<std::uint8_t, 348>;
/// What a file called `name` would say, if it began with this NIfTI-1 or Analyze header.
ImageHeader parse_header(const NiftiBytes& bytes, const std::filesystem::path& name);

/// An image as a file holds it: every frame, in the stored type, not yet rescaled.
struct StoredImage {
  ImageHeader header;
  Voxels voxels;
};
StoredImage read_stored(const std::filesystem::path& path, const ReadOptions& options = {});

/// Gives an image's frames as they are stored, to one thread at a time. A file is read as it is
/// asked for, which is quickest with rising indices, and its checksum with the last frame.
using FrameSource = std::function<Voxels(std::int64_t frame)>;
FrameSource frames_of(const StoredImage& image);

struct ImageSource;

/// An image whose header has been read, and whose voxels can follow without reading it again.
class OpenedImage {
 public:
  explicit OpenedImage(const std::filesystem::path& path, const ReadOptions& options = {});
  [[nodiscard]] const ImageHeader& header() const;
  [[nodiscard]] StoredImage read() const;
  [[nodiscard]] FrameSource frames() const;
  /// Whether `frames` holds only one at a time.
  [[nodiscard]] bool streams() const;
  /// Whether a frame is reached only by inflating all those before it.
  [[nodiscard]] bool is_deflated() const;

 private:
  std::filesystem::path path_;
  std::shared_ptr<const ImageSource> source_;
};

/// One frame as finite floats: NaN, infinity and CT padding become the background.
struct LoadedImage {
  Image image;
  ImageHeader header;
};
LoadedImage read_image(const std::filesystem::path& path, const ReadOptions& options = {});
/// The same for an image in memory, which messages call `name`. The result has voxels of its own.
LoadedImage copy_image(const StoredImage& image, const std::filesystem::path& name,
                       const ReadOptions& options = {});
/// Likewise, but it copies the voxels only if one has to change.
Image with_clean_background(const Image& image);

/// The value that stands for "nothing here" in this image: air in CT, and usually 0 otherwise.
float background_value(const Image& image);

/// "NIfTI, Analyze, ...", for help and messages.
std::string readable_formats();

/// Such as "ITK 5.4.7, zlib-ng 2.3.3".
std::string library_versions();

class OutputSet;

/// Throws InputError unless the name picks a format that is written and that can hold `grid`.
void check_image_name(const std::filesystem::path& path, const std::optional<Grid>& grid = {});

/// The writers pick the format by the name, and the file appears whole or not at all. A failure to
/// write, such as a full disk, is not an InputError. `dicom:DIR` needs the header's derivation.
void write_stored(const std::filesystem::path& path, const StoredImage& image,
                  OutputSet* set = nullptr);
/// Asks for each frame in turn, converts it to the header's type, and holds only one at a time.
void write_frames(const std::filesystem::path& path, const ImageHeader& header,
                  const FrameSource& frame, OutputSet* set = nullptr);
/// Pass the moving header's `value_type()` and the fixed header's `codes` for a resampled image.
void write_image(const std::filesystem::path& path, const Image& image, VoxelType type,
                 const FormCodes& codes = {}, OutputSet* set = nullptr);

}  // namespace ninefold::io
