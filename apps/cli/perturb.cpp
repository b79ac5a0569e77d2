#include "pipeline/suite/perturb.h"

#include <limits>

#include "apps/cli/console.h"
#include "apps/options/apply_options.h"
#include "apps/options/device_options.h"
#include "apps/options/file_options.h"
#include "apps/options/register_options.h"
#include "ninefold/error.h"
#include "pipeline/apply/result_header.h"
#include "pipeline/jobs/job.h"
#include "transforms/formatted.h"

namespace ninefold::cli {
namespace {

constexpr auto kPerturbOutputs = std::to_array<jobs::OutputKind>({
    {"image", "moving.nii.gz"},
    {.kind = "transform", .file = "truth.tfm", .prefix = "itk:"},
    {"json", "case.json"},
});
constexpr jobs::JobKind kPerturb{"perturb", "perturb", "seed", kPerturbOutputs};

cohort::Perturbation read_perturbation(const Arguments& arguments) {
  cohort::Perturbation how;
  if (const auto value = arguments.find("dof")) {
    how.dof = value->choice<int>({{"6", 6}, {"7", 7}, {"9", 9}});
  }
  // The limits are spelled as register's are.
  const Model limits = read_register_options(arguments).options.model;
  how.max_rotation_deg = limits.max_rotation_deg.value_or(how.max_rotation_deg);
  how.max_translation_mm = limits.max_translation_mm;
  if (how.dof == 6) {
    refuse_options(arguments, {"scale-range"}, "with --dof 6");
  } else if (arguments.has("scale-range")) {
    how.min_scale = limits.min_scale.value_or(how.min_scale);
    how.max_scale = limits.max_scale.value_or(how.max_scale);
  }
  if (const auto value = arguments.find("seed")) {
    how.seed = value->integer(0, std::numeric_limits<std::int64_t>::max());
  }
  how.voxel_mm = read_voxel_size(arguments);
  if (const auto value = arguments.find("slab")) {
    how.slab_mm = value->positive_number();
  }
  if (const auto value = arguments.find("noise")) {
    how.noise = value->number();
    if (how.noise < 0 || how.noise > 1) {
      value->refuse("a number from 0 to 1");
    }
  }
  how.invert = arguments.has("invert");
  return how;
}

cohort::Perturbed perturb_file(const ImageFile& file, const Image& image,
                               const cohort::Perturbation& how, Devices& devices) {
  try {
    return cohort::perturb(*devices.lease(), image, how);
  } catch (const InputError& error) {
    throw InputError(file.path.string() + ": " + error.what());
  }
}

ExitStatus run_perturb(const Arguments& arguments, Console& console) {
  const cohort::Perturbation how = read_perturbation(arguments);
  const std::filesystem::path folder = arguments.require("output").text();
  const ImageFile file = read_image_file(arguments, "IMAGE", "").value();
  const auto [image, header] = io::read_image(file.path, file.read);
  console.warn(header.warnings);
  // On the CPU, so that a seed gives the same voxels with and without a GPU.
  Devices devices(Device{Device::Kind::cpu, 0, read_device(arguments).threads});
  jobs::JobFrame frame(kPerturb, {.folder = folder}, devices);
  frame.check(header.files);

  const cohort::Perturbed made = perturb_file(file, image, how, devices);
  io::StoredImage scan{{}, io::Voxels::view(made.moving.voxels(), io::VoxelType::float32)};
  scan.header.grid = made.moving.grid();
  scan.header.type = header.value_type();
  scan.header.annotations.command = kPerturb.signature;
  scan.header.annotations.orientation_is_guess = is_orientation_guessed(header);
  io::write_stored(frame.paths("image").front(), scan, frame.files());
  io::write_transform(frame.paths("transform").front().string(), made.moving_from_fixed, {},
                      frame.files());
  frame.write_json(
      formatted("{{\n  \"version\": \"{}\",\n  \"seed\": {}\n}}\n", NINEFOLD_VERSION, how.seed));
  frame.commit();
  return ExitStatus::done;
}

}  // namespace

Command perturb_command() {
  return {
      .name = "perturb",
      .summary = "Make a test case with a known answer from any scan.",
      .description =
          "Turns, shifts and stretches the scan at random, and scans it again into "
          "DIR/moving.nii.gz. DIR/truth.tfm is the transform that registers that to IMAGE.",
      .operands = {{"IMAGE", "An image file or a DICOM folder."}},
      .groups = {{"The case",
                  {{"output", "DIR", "Where to write it.", 'o'},
                   {"seed", "N", "The same seed gives the same case. Default: 0."}}},
                 {"The pose",
                  {{"dof", "6|7|9", "No scale, one, or one for each axis. Default: 9."},
                   {"max-rotation", "DEG", "Default: any rotation."},
                   {"max-translation", "MM", "Default: half of the anatomy's radius."},
                   {"scale-range", "LOW:HIGH", "Default: 0.85:1.18."}}},
                 {"The new scan",
                  {{"voxel-size", "X,Y,Z", "In mm. Default: cubes as large as the image's voxels."},
                   {"slab", "MM", "Keep only the middle slices, to this thickness."},
                   {"noise", "SHARE", "Its deviation, of the range of values. Default: 0.02."},
                   {"invert", "", "Change the contrast: bright tissue turns dark."}}},
                 {"Reading IMAGE",
                  {{"frame", "N|mean", "Of a 4-D file. Default: 0, or if faint the mean."},
                   {"series", "NUMBER|UID", "Of a DICOM folder that holds several."},
                   {"spacing", "X,Y,Z", "The voxel size, if the file has none or a wrong one."}}},
                 {"Running", {threads_option()}}},
      .examples = {{"Make a case:", "ninefold perturb t1.nii.gz -o case --seed 7"},
                   {"A rigid case, with thick slices in another contrast:",
                    "ninefold perturb t1.nii.gz -o thick --dof 6 --voxel-size 1,1,5 --invert"}},
      .run = run_perturb};
}

}  // namespace ninefold::cli
