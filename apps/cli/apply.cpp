#include "apps/cli/console.h"
#include "apps/options/apply_options.h"
#include "apps/options/device_options.h"
#include "apps/options/file_options.h"
#include "ninefold/error.h"
#include "pipeline/io/base/text.h"

namespace ninefold::cli {
namespace {

using Kind = jobs::ApplyJob::Kind;

Kind read_kind(const Arguments& arguments) {
  if (const auto space = arguments.find("points-space")) {
    refuse_options(arguments,
                   {"interpolation", "type", "fill", "header-only", "orthogonal", "series",
                    "spacing", "voxel-size"},
                   "on points");
    return space->choice<Kind>({{"lps", Kind::points_lps}, {"ras", Kind::points_ras}});
  }
  const std::string input = arguments.require("IMAGE").text();
  if (const std::string name = io::lower_case(input);
      name.ends_with(".csv") || name.ends_with(".tsv")) {
    throw InputError(input +
                     ": a table does not say which way its x and y run. Give --points-space "
                     "lps (ITK, ANTs, DICOM) or ras (NIfTI, FSL, FreeSurfer).");
  }
  if (arguments.has("header-only")) {
    refuse_options(arguments, {"interpolation", "type", "fill", "orthogonal", "voxel-size"},
                   "with --header-only");
    return Kind::header_only;
  }
  return arguments.has("orthogonal") ? Kind::orthogonal : Kind::resample;
}

Chain read_chain(const Arguments& arguments) {
  Chain chain{.links = {},
              .inverse = arguments.has("inverse"),
              .originals = read_original_images(arguments)};
  for (const Value& value : arguments.all()) {
    if (value.name() == "transform" || value.name() == "inverse-transform") {
      chain.links.push_back({.name = value.text(), .inverse = value.name() != "transform"});
    }
  }
  if (chain.links.empty()) {
    refuse_options(arguments, {"inverse", "fixed", "moving"}, "without --transform");
  }
  return chain;
}

ExitStatus run_apply(const Arguments& arguments, Console& console) {
  const jobs::ApplyJob job{.kind = read_kind(arguments),
                           .input = read_image_file(arguments, "IMAGE", "").value(),
                           .reference = read_image_file(arguments, "reference", "reference-"),
                           .chain = read_chain(arguments),
                           .resampling = read_resampling(arguments),
                           .output = arguments.require("output").text(),
                           .voxel_size_mm = read_voxel_size(arguments)};
  Devices devices(read_device(arguments));
  console.warn(jobs::run_apply(job, devices, console.monitor()).warnings);
  return ExitStatus::done;
}

}  // namespace

Command apply_command() {
  return {
      .name = "apply",
      .summary = "Resample an image, or move points, with transforms.",
      .description =
          "Resamples IMAGE onto the grid of --reference, through any chain of transforms, in one "
          "interpolation. With no transform, the headers alone place it. A 4-D image keeps its "
          "frames, and diffusion gradients turn with it. A table of points moves as the image "
          "would. With an output in .dcm, structures, segments or labels become a structure set on "
          "the reference series, and a dose becomes a dose in its frame of reference.",
      .operands = {{"IMAGE",
                    "An image file, a DICOM folder, an RTDOSE, an RTSTRUCT or SEG with or without "
                    "#NAME, or a CSV file with the columns x,y,z."}},
      .groups =
          {{"Grid and transforms",
            {{"output", "FILE",
              "The result: .nii.gz, .nii, .nrrd, .mha, .mgz, .mgh or dicom:DIR; .dcm for "
              "structures and doses; CSV for points.",
              'o'},
             {"reference", "IMAGE", "The image whose grid the result takes.", 'r'},
             voxel_size_option(),
             {"transform", "FILE",
              "A matrix, a warp, or the folder that register wrote. May be repeated; the one "
              "nearest the reference comes first. The "
              "transforms.tfm of realign moves each frame by its own, and alone needs no "
              "--reference. The word identity stands for no motion, as between two "
              "DICOM frames of reference that you know to be one.",
              't', true},
             {"inverse-transform", "FILE", "A link of the chain that is inverted.", '\0', true},
             {"inverse", "", "Invert the whole chain."},
             {"header-only", "", "Move the header and keep the voxels. Needs no reference."},
             {"orthogonal", "",
              "Write a grid without shear, which every tool places alike. It covers the reference, "
              "or else all of the moved image."},
             {"points-space", "lps|ras", "IMAGE is a table of points, in this space."}}},
           value_options(),
           reading_options(),
           original_image_options(),
           device_options()},
      .examples = {{"Take a second scan along with the one that was registered:",
                    "ninefold apply t2.nii.gz --reference template.nii.gz --transform "
                    "aligned/transform.tfm -o t2_aligned.nii.gz"},
                   {"Bring an atlas back to the subject:",
                    "ninefold apply atlas.nii.gz --reference t1.nii.gz --transform "
                    "aligned/transform.tfm --inverse -o labels.nii.gz"},
                   {"Take a plan's structures to a later CT:",
                    "ninefold apply structures.dcm --reference later-ct --transform "
                    "aligned/transform.tfm -o moved.dcm"},
                   {"Move landmarks from the subject to the template:",
                    "ninefold apply points.csv --points-space ras --transform "
                    "aligned/transform.tfm -o moved.csv"}},
      .run = run_apply};
}

}  // namespace ninefold::cli
