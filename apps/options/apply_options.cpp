#include "apps/options/apply_options.h"

#include <limits>

#include "apps/options/file_options.h"
#include "ninefold/error.h"
#include "pipeline/io/base/text.h"

namespace ninefold::cli {

OptionGroup value_options() {
  return {"Values",
          {{"interpolation", "auto|nearest|linear|cubic|sinc|label",
            "Default: auto, which is label for atlases and masks, the mean over each new voxel "
            "where those are over twice as coarse, cubic with a transform for each frame, and "
            "otherwise linear."},
           {"type", "TYPE",
            "same, uint8, int8, uint16, int16, uint32, int32, uint64, int64, float32 or float64. "
            "Default: same, but float32 for scaled integers or with --fill nan. apply writes a "
            "DICOM CT as int16."},
           {"fill", "VALUE|nan",
            "For voxels outside the image. Default: NaN if it holds any, air if it is a CT or its "
            "rim is air, "
            "and otherwise 0."}}};
}

Resampling read_resampling(const Arguments& arguments) {
  Resampling resampling;
  if (const auto value = arguments.find("interpolation")) {
    using enum Interpolation;
    resampling.interpolation = value->choice<Interpolation>({{"auto", automatic},
                                                             {"nearest", nearest},
                                                             {"linear", linear},
                                                             {"cubic", cubic},
                                                             {"sinc", sinc},
                                                             {"label", label}});
  }
  if (const auto value = arguments.find("type"); value && value->text() != "same") {
    try {
      resampling.type = io::parse_voxel_type(value->text());
    } catch (const InputError& error) {
      throw InputError(std::string("--type: ") + error.what() + " or same.");
    }
  }
  if (const auto value = arguments.find("fill")) {
    resampling.fill = io::lower_case(value->text()) == "nan"
                          ? std::numeric_limits<double>::quiet_NaN()
                          : value->number();
  }
  return resampling;
}

Option voxel_size_option() {
  return {"voxel-size", "MM|X,Y,Z",
          "Keep the field of view of the reference, or else of the moved image, and change its "
          "voxels."};
}

std::optional<Vector3> read_voxel_size(const Arguments& arguments) {
  const auto value = arguments.find("voxel-size");
  return value ? std::optional(parsed(*value, io::parse_spacing)) : std::nullopt;
}

OptionGroup reading_options() {
  return {"Reading",
          {{"series", "NUMBER|UID", "Which series of a DICOM folder."},
           {"spacing", "X,Y,Z", "The voxel size in mm, where the file has none or a wrong one."},
           {"reference-series", "NUMBER|UID", "The same for the reference."},
           {"reference-spacing", "X,Y,Z", "The same for the reference."}}};
}

}  // namespace ninefold::cli
