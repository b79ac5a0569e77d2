#pragma once

#include "pipeline/io/transform/transform_file.h"
#include "pipeline/jobs/series/realign_job.h"
#include "pipeline/jobs/series/series_input.h"

namespace ninefold::jobs {

/// All that a job reads before its frames: the headers, the reference, the mask and the gradients.
struct SeriesSetup {
  explicit SeriesSetup(const RealignJob& job);

  [[nodiscard]] const io::ImageHeader& header() const { return input.header(); }
  [[nodiscard]] Image as_image(const io::Voxels& stored) const;
  [[nodiscard]] io::ImagePair image_pair() const;
  /// For the method, but without its frames.
  [[nodiscard]] Series series(const RealignJob& job) const;
  /// What is known before the motion.
  [[nodiscard]] report::SeriesRecord record(const RealignJob& job) const;

  SeriesInput input;
  io::ImageHeader target;  ///< Its grid and its space are the result's.
  Paths files;             ///< Every one that is read.
  Reference reference;
  Gradients gradients;
  std::vector<Note> warnings;
};

}  // namespace ninefold::jobs
