#include "apps/cli/results.h"
#include "apps/options/device_options.h"
#include "apps/options/file_options.h"
#include "apps/options/register_options.h"
#include "pipeline/report/pair/pair.h"

namespace ninefold::cli {
namespace {

ExitStatus run_register(const Arguments& arguments, Console& console) {
  jobs::RegisterJob job = read_register_options(arguments);
  job.fixed.path = arguments.require("FIXED").text();
  job.moving.path = arguments.require("MOVING").text();
  if (!job.options.warp) {
    refuse_options(arguments, {"out-warp", "out-inverse-warp", "out-jacobian"}, "without --warp");
  }
  if (!arguments.has("output") && !arguments.has("out-report")) {
    refuse_options(arguments, {"title"}, "without -o or --out-report");
  }
  const jobs::Outputs outputs = read_outputs(arguments);
  Devices devices(read_device(arguments));
  const jobs::ComputedJob made = jobs::run_job(job, outputs, devices, console.monitor());
  const Result& result = made.record.result;
  return present({result.verdict, result.reasons, result.warnings,
                  report::summary_text(made.record), made.json},
                 arguments, console);
}

}  // namespace

Command register_command() {
  return {
      .name = "register",
      .summary = "Find the rotation, translation and scales that align two scans.",
      .description =
          "Finds the rotation, translation and scales that align MOVING with FIXED, from any "
          "starting pose, and says how far to trust them: confident, ambiguous or no_match. It "
          "exits with 3 unless it is confident, after writing its outputs.",
      .operands = {{"FIXED", "The scan that stays put: an image file or a DICOM folder."},
                   {"MOVING", "The scan to align with it."}},
      .groups = with_register_options(
          {{"Outputs",
            {{"output", "DIR",
              "Write transform.tfm, resampled.nii.gz, result.json and report.html there, and with "
              "a warp also warp.nii.gz and inverse_warp.nii.gz.",
              'o'},
             {.name = "out-transform",
              .value = "FILE",
              .help = "The transform, in the format that the name picks; .dcm is a DICOM "
                      "registration object. With a warp, a matrix holds the linear part, and "
                      "an image such as .nii.gz holds the whole as one field. May be repeated.",
              .repeatable = true},
             {"out-warp", "FILE", "The warp alone, as ITK's displacement field on the fixed grid."},
             {"out-inverse-warp", "FILE", "The field that undoes that one, on the same grid."},
             {"out-jacobian", "FILE",
              "With a warp: at each fixed voxel, the moving anatomy's volume over its own, linear "
              "part included."},
             {"out-image", "FILE",
              "The moving scan, resampled onto the fixed grid. dicom:DIR writes a DICOM series."},
             {"out-json", "FILE", "The whole result. '-' prints it in place of the summary."},
             {"out-report", "FILE", "A page to check the result on, in one HTML file."},
             {"out-snapshot", "FILE.png", "One picture of before and after."},
             {"out-fitness", "FILE",
              "The score at every node of --grid. Otherwise, the best at each translation."}}}}),
      .examples = {{"Align a scan with a template, then open aligned/report.html:",
                    "ninefold register template.nii.gz t1.nii.gz -o aligned"},
                   {"Align two scans of one subject, and write the transform for ANTs and FSL:",
                    "ninefold register t1.nii.gz ct.nii.gz --dof 6 --out-transform ct.tfm "
                    "--out-transform ct.fsl.mat"},
                   {"Go on to a warp that follows the anatomy:",
                    "ninefold register template.nii.gz t1.nii.gz --dof 12 --warp -o warped"},
                   {"Score a grid of your own, and keep every score:",
                    "ninefold register t1.nii.gz t2.nii.gz --grid rx=-30:30:7,tz=-20:20:9 "
                    "--out-fitness scores.nrrd"}},
      .run = run_register};
}

}  // namespace ninefold::cli
