#pragma once

#include <functional>
#include <vector>

#include "pipeline/jobs/register/register_job.h"

// The files that hold a registration's transform: its matrices, its fields and its Jacobian.
namespace ninefold::jobs {

/// Throws InputError for a name that cannot hold its file, and for a matrix that would pass for
/// the whole of a transform that has a warp.
void check_transform_outputs(const JobFrame& frame, const Options& options);
/// The same for what depends on the scans' headers.
void check_transform_outputs(const JobFrame& frame, const ComputedJob& computed);

void write_matrices(const ComputedJob& computed, JobFrame& frame);
/// One for each of the other files. They may run side by side, and refer to both arguments.
std::vector<std::function<void()>> field_writers(const ComputedJob& computed, JobFrame& frame);

}  // namespace ninefold::jobs
