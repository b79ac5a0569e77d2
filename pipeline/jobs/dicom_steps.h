#pragma once

#include <optional>

#include "ninefold/result.h"
#include "pipeline/jobs/apply_job.h"

// What the jobs do besides where their scans are DICOM.
namespace ninefold::jobs {

/// The doubts about a chain that has been read: those of its DICOM objects, and those that the
/// result.json beside any other of its files has of that file.
io::Standing standing_of(const Chain& chain, const Inputs& inputs);

/// Throws InputError for two frames of reference and no transform, or for a DICOM output that
/// cannot be written. Gives the `target` of one its derivation.
void prepare_dicom(const ApplyJob& job, const io::ImageHeader& image,
                   const std::optional<io::ImageHeader>& reference,
                   const Mapping& moving_from_fixed, io::ImageHeader& target, Inputs& inputs);

/// Throws InputError unless `image`, once it is warped, can be written to `name`.
void check_warped_series(const std::filesystem::path& name, const io::ImageHeader& image);

/// For an output in .dcm: structures or a dose, on the reference.
void write_object(const ApplyJob& job, Devices& devices, Inputs& inputs, const Monitor& monitor);

/// Throws InputError unless the frame of `moving` that is registered can be written to `name`.
/// Returns a warning if one is due.
std::optional<Note> check_registered_series(const std::filesystem::path& name,
                                            const io::ImageHeader& fixed,
                                            const io::ImageHeader& moving);

/// Adds `different_patient` and `shared_frame`, where they are due.
void add_dicom_notes(const io::ImageHeader& fixed, const io::ImageHeader& moving, bool same_subject,
                     Result& result);

}  // namespace ninefold::jobs
