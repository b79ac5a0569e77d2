#pragma once

#include "pipeline/jobs/series/series_setup.h"
#include "pipeline/report/series/pictures.h"

// The realigned series, and all that is taken from its voxels: the mean, DVARS and the pictures.
namespace ninefold::jobs {

/// Throws InputError if an image cannot be written as it is named. Returns the gradient tables
/// that go beside the images, where the frame does not know them yet.
Paths check_series_images(const SeriesSetup& setup, const JobFrame& frame,
                          std::vector<Note>& warnings);

/// Whether anything that is asked for needs the frames resampled.
bool wants_series_images(const RealignJob& job, const JobFrame& frame);

/// One pass over `frames`, with the motion in `made`. The setup's gradients have been turned.
void make_series_images(Backend& backend, const RealignJob& job, const SeriesSetup& setup,
                        const io::FrameSource& frames, JobFrame& frame, Realigned& made,
                        std::optional<report::SeriesPictures>& pictures);

/// Each frame's `moving_from_fixed`.
std::vector<Affine> poses_of(const Realignment& result);

}  // namespace ninefold::jobs
