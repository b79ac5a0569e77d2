#include "apps/cli/console.h"
#include "apps/options/file_options.h"
#include "pipeline/jobs/describe.h"

namespace ninefold::cli {
namespace {

ExitStatus run_info(const Arguments& arguments, Console& console) {
  const auto file = read_image_file(arguments, "FILE", "");
  const OriginalImages originals = read_original_images(arguments);
  if (file && io::is_transform(file->path.string())) {
    refuse_options(arguments, {"series", "spacing"}, "on a transform");
    console.print(jobs::describe_transform(file->path.string(), originals));
  } else {
    refuse_options(arguments, {"fixed", "moving"}, "without a transform");
    console.print(file ? jobs::describe_image(*file) : jobs::describe_build());
  }
  return ExitStatus::done;
}

}  // namespace

Command info_command() {
  static const std::string file_help =
      "A transform, an RTSTRUCT, a SEG, or an image: " + io::readable_formats() + ".";
  return {
      .name = "info",
      .summary = "Describe an image, a transform, or this installation.",
      .description =
          "Shows an image's geometry as Ninefold understands it, with anything suspicious, or a "
          "transform as a matrix and as rotation, translation, scale and shear. It lists a "
          "structure set's names. With no FILE, it shows the build and the devices.",
      .operands = {{"FILE", file_help, true}},
      .groups = {{"Reading an image",
                  {{"series", "NUMBER|UID", "Which series of a DICOM folder."},
                   {"spacing", "X,Y,Z",
                    "The voxel size in mm, where the file has none or a wrong one."}}},
                 original_image_options()},
      .examples = {{"Check a scan's geometry:", "ninefold info t1.nii.gz"},
                   {"See a transform's nine numbers, as register reports them:",
                    "ninefold info aligned/transform.tfm --fixed template.nii.gz"},
                   {"See whether a GPU can be used:", "ninefold info"}},
      .run = run_info};
}

}  // namespace ninefold::cli
