#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "pipeline/apply/image_input.h"
#include "pipeline/apply/resampler.h"
#include "pipeline/jobs/job.h"
#include "pipeline/report/series/record.h"

// Motion correction of one series, from files or memory to files or memory.
namespace ninefold::jobs {

extern const JobKind kRealign;

struct RealignJob {
  /// What is returned in memory, whether or not it is also written.
  struct Kept {
    bool series = false;
    bool mean = false;
  };

  /// One image of two frames or more, or several on one grid, whose frames follow one another.
  std::vector<ImageFile> series;
  std::variant<Reference::Typical, Reference::Mean, std::int64_t, ImageFile> reference;
  std::optional<ImageFile> mask;  ///< Drawn on the reference.
  Eddy eddy = Eddy::automatic;
  std::optional<double> head_radius_mm;
  /// By default, the files of the same stem beside the series.
  std::optional<std::filesystem::path> bvec;
  std::optional<std::filesystem::path> bval;
  /// In place of a .bvec file: each frame's direction, in FSL's convention.
  std::vector<Vector3> directions;
  Resampling resampling = {.interpolation = Interpolation::cubic};
  report::Settings settings;
  Kept keep;
};

struct Realigned {
  report::SeriesRecord record;  ///< As the JSON has it.
  std::optional<io::StoredImage> series;
  std::optional<io::StoredImage> mean;
  std::string json;  ///< As it was written.
  /// Turned with each frame, in FSL's convention for the result's grid. Empty without a table.
  std::vector<Vector3> directions;
  std::vector<std::filesystem::path> input_files;
};

/// Its stages are "reference", "frames" and "resample". Each image gets the turned gradient table
/// beside it, and a motion table is tab-separated unless its name ends in .csv, .par or .1D.
Realigned run_realign(const RealignJob& job, const Outputs& outputs, Devices& devices,
                      const Monitor& monitor = {});

/// All of that but the JSON and the commit.
Realigned compute_realign(const RealignJob& job, JobFrame& frame);

}  // namespace ninefold::jobs
