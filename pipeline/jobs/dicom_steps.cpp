#include "pipeline/jobs/dicom_steps.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pipeline/io/base/output_file.h"
#include "pipeline/io/base/refuse.h"
#include "pipeline/io/dicom/segments.h"
#include "pipeline/io/dicom/series_writer.h"
#include "pipeline/io/transform/result_file.h"
#include "pipeline/report/names.h"
#include "pipeline/therapy/transfer.h"

namespace ninefold::jobs {
namespace {

/// RMS over the anatomy that both scans hold, or else at the fixed grid's centre.
double distance_moved_mm(const Result& result) {
  const auto squared = [&](const Vector3& at) {
    return (result.moving_from_fixed * at - at).squaredNorm();
  };
  double sum = 0;
  for (const LocalShift& cell : result.local_shifts) {
    sum += squared(cell.centre_mm) / static_cast<double>(result.local_shifts.size());
  }
  return std::sqrt(result.local_shifts.empty() ? squared(result.frame.centre_mm) : sum);
}

Note shared_frame(const Result& result) {
  const Matrix3 turn =
      compose({.rotation_deg = result.parameters.rotation_deg}, result.frame).linear();
  return make_note("shared_frame",
                   {{"distance_mm", distance_moved_mm(result)},
                    {"angle_deg", Eigen::AngleAxisd(turn).angle() * 180 / std::numbers::pi}});
}

io::Standing recorded_standing(const std::filesystem::path& transform) {
  const auto recorded = io::recorded_verdict(transform);
  if (!recorded) {
    return {};
  }
  const auto* word = std::ranges::find(report::kVerdictNames, *recorded);
  return {.verdict = word == report::kVerdictNames.end()
                         ? Verdict::ambiguous
                         : static_cast<Verdict>(word - report::kVerdictNames.begin())};
}

}  // namespace

io::Standing standing_of(const Chain& chain, const Inputs& inputs) {
  io::Standing standing = inputs.standing();
  for (const Link& link : chain.links) {
    if (!link.name.empty() && !io::is_identity(link.name)) {
      standing.add_doubts(recorded_standing(io::transform_path(link.name)));
    }
  }
  return standing;
}

void prepare_dicom(const ApplyJob& job, const io::ImageHeader& image,
                   const std::optional<io::ImageHeader>& reference,
                   const Mapping& moving_from_fixed, io::ImageHeader& target, Inputs& inputs) {
  const bool stays = job.chain.links.empty();
  const bool is_moved = !std::ranges::all_of(job.chain.links, io::is_identity, &Link::name);
  if (stays && reference) {
    io::require_same_frame(image.dicom, job.input.path, reference->dicom, job.reference->path);
  }
  if (job.resampling.interpolation == Interpolation::label) {
    io::require_no_fraction(image, job.input.path);
  }
  if (io::series_folder(job.output)) {
    const io::Identity own_frame = stays ? image.dicom : nullptr;
    target.derivation = {image.dicom,
                         reference ? reference->dicom : own_frame,
                         moving_from_fixed.trend(),
                         standing_of(job.chain, inputs),
                         is_moved,
                         !moving_from_fixed.is_linear()};
    if (const auto note = io::check_derivation(*target.derivation, target.grid, job.output)) {
      inputs.warn(*note);
    }
  }
}

void check_warped_series(const std::filesystem::path& name, const io::ImageHeader& image) {
  if (io::series_folder(name) && image.dicom && image.dicom->half_life_s) {
    io::refuse(name,
               "the PET is not corrected for decay, so a warped slice has no one time. Use the "
               "corrected series, or write .nii.gz");
  }
}

void write_object(const ApplyJob& job, Devices& devices, Inputs& inputs, const Monitor& monitor) {
  if (job.kind != ApplyJob::Kind::resample || !job.reference) {
    io::refuse(job.output,
               "structures and doses are written for a DICOM series. Name it with --reference, "
               "and leave out --header-only and --orthogonal");
  }
  inputs.doubt(standing_of(job.chain, inputs));
  therapy::run_transfer(
      {job.input, *job.reference, job.chain, job.output, job.resampling, job.voxel_size_mm},
      devices, inputs, monitor);
}

std::optional<Note> check_registered_series(const std::filesystem::path& name,
                                            const io::ImageHeader& fixed,
                                            const io::ImageHeader& moving) {
  if (!io::series_folder(name)) {
    return std::nullopt;
  }
  auto warning = io::check_derivation({moving.dicom, fixed.dicom}, fixed.grid, name);
  if (moving.frames > 1) {
    io::refuse(name,
               "the moving scan has {} frames, and one alone would lose its timing. Write the "
               "transform, and then all of them with `ninefold apply`",
               moving.frames);
  }
  return warning;
}

void add_dicom_notes(const io::ImageHeader& fixed, const io::ImageHeader& moving, bool same_subject,
                     Result& result) {
  if (const auto note = io::different_patient(fixed.dicom, moving.dicom)) {
    (same_subject ? result.reasons : result.warnings).push_back(*note);
    if (same_subject && result.verdict == Verdict::confident) {
      result.verdict = Verdict::ambiguous;
    }
  }
  if (fixed.dicom && moving.dicom && fixed.dicom->shares_frame_with(*moving.dicom)) {
    result.warnings.push_back(shared_frame(result));
  }
}

}  // namespace ninefold::jobs
