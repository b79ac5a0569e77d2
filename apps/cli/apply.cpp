#include <limits>

#include "apps/cli/console.h"
#include "apps/cli/device_options.h"
#include "apps/cli/file_options.h"
#include "ninefold/error.h"
#include "pipeline/io/text.h"

namespace ninefold::cli {
namespace {

using Kind = jobs::ApplyJob::Kind;

Kind read_kind(const Arguments& arguments) {
  if (const auto space = arguments.find("points-space")) {
    refuse_options(
        arguments,
        {"interpolation", "type", "fill", "header-only", "orthogonal", "series", "spacing"},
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
    refuse_options(arguments, {"interpolation", "type", "fill", "orthogonal"},
                   "with --header-only");
    return Kind::header_only;
  }
  return arguments.has("orthogonal") ? Kind::orthogonal : Kind::resample;
}

jobs::Chain read_chain(const Arguments& arguments) {
  jobs::Chain chain{.links = {},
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

jobs::Resampling read_resampling(const Arguments& arguments) {
  jobs::Resampling resampling;
  if (const auto value = arguments.find("interpolation")) {
    using enum Interpolation;
    resampling.interpolation = value->choice<Interpolation>({{"nearest", nearest},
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

ExitStatus run(const Arguments& arguments, Console& console) {
  const jobs::ApplyJob job{.kind = read_kind(arguments),
                           .input = read_image_file(arguments, "IMAGE", "").value(),
                           .reference = read_image_file(arguments, "reference", "reference-"),
                           .chain = read_chain(arguments),
                           .resampling = read_resampling(arguments),
                           .output = arguments.require("output").text()};
  for (const Note& warning : jobs::run_apply(job, read_device(arguments), console.monitor())) {
    console.warn(warning.message);
  }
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
          "frames. A table of points moves as the image would.",
      .operands = {{"IMAGE",
                    "An image file, a DICOM folder, or a CSV file with the columns x,y,z."}},
      .groups =
          {{"Grid and transforms",
            {{"output", "FILE",
              "The result: .nii.gz, .nii, .nrrd, .mha, .mgz or .mgh; CSV for points.", 'o'},
             {"reference", "IMAGE", "The image whose grid the result takes.", 'r'},
             {"transform", "FILE", "May be repeated; the one nearest the reference comes first.",
              't', true},
             {"inverse-transform", "FILE", "A link of the chain that is inverted.", '\0', true},
             {"inverse", "", "Invert the whole chain."},
             {"header-only", "", "Move the header and keep the voxels. Needs no reference."},
             {"orthogonal", "",
              "Write a grid without shear, which every tool places alike. It covers the reference, "
              "or else the image."},
             {"points-space", "lps|ras", "IMAGE is a table of points, in these millimetres."}}},
           {"Values",
            {{"interpolation", "nearest|linear|cubic|sinc|label",
              "Default: linear. Use label for atlases and masks."},
             {"type", "TYPE",
              "same, uint8, int8, uint16, int16, uint32, int32, uint64, int64, float32 or float64. "
              "Default: same, but float32 for scaled integers."},
             {"fill", "VALUE|nan", "For voxels outside the image. Default: its own background."}}},
           {"Reading",
            {{"series", "NUMBER|UID", "Which series of a DICOM folder."},
             {"spacing", "X,Y,Z", "The voxel size in mm, where the file has none or a wrong one."},
             {"reference-series", "NUMBER|UID", "The same for the reference."},
             {"reference-spacing", "X,Y,Z", "The same for the reference."}}},
           original_image_options(),
           device_options()},
      .examples = {{"Take a second scan along with the one that was registered:",
                    "ninefold apply t2.nii.gz --reference template.nii.gz --transform "
                    "aligned/transform.tfm -o t2_aligned.nii.gz"},
                   {"Bring an atlas back to the subject:",
                    "ninefold apply atlas.nii.gz --reference t1.nii.gz --transform "
                    "aligned/transform.tfm --inverse --interpolation label -o labels.nii.gz"},
                   {"Move landmarks from the subject to the template:",
                    "ninefold apply points.csv --points-space ras --transform "
                    "aligned/transform.tfm -o moved.csv"}},
      .run = run};
}

}  // namespace ninefold::cli
