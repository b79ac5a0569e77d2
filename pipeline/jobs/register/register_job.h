#pragma once

#include <optional>
#include <string>

#include "pipeline/io/transform/transform_file.h"
#include "pipeline/jobs/job.h"
#include "pipeline/jobs/scan_file.h"

// One registration, from files to files. `run_job` is the whole of it. A cohort calls the steps
// itself, to keep one back end and one prepared template, and to overlap the steps of several jobs:
// only `prepare_scan` and `compute_job` use the back end.
namespace ninefold::jobs {

extern const JobKind kRegister;

struct RegisterJob {
  ScanSource fixed;
  ScanSource moving;
  std::optional<std::string> init;  ///< A transform file, which replaces `options.model.start`.
  Options options;
  report::Settings settings;
  std::string title = {};  ///< Of its report.
};

struct ComputedJob {
  report::Record record;
  io::ImageHeader fixed_header;
  io::ImageHeader moving_header;
  Image moving_with_gaps;
  /// The images to write, which `run_job` does not return.
  std::vector<std::pair<std::filesystem::path, io::StoredImage>> image_files = {};
  std::string json = {};  ///< As it was written.

  [[nodiscard]] io::ImagePair images() const;
};

/// Throws InputError for what can be refused without reading a scan.
void check_job(const RegisterJob& job, JobFrame& frame);

/// Finishes the checks that need the scans' headers, and only then searches.
ComputedJob compute_job(const RegisterJob& job, JobFrame& frame, Backend& backend,
                        const ReadyScan& fixed, const ReadyScan& moving);

/// The frame that was registered, on the fixed grid.
io::StoredImage resampled_scan(Backend& backend, const ComputedJob& computed);

/// Writes the outputs side by side, for the caller to commit.
void write_job(ComputedJob& computed, JobFrame& frame);

ComputedJob run_job(const RegisterJob& job, Outputs outputs, Devices& devices,
                    const Monitor& monitor = {});

}  // namespace ninefold::jobs
