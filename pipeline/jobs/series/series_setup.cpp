#include "pipeline/jobs/series/series_setup.h"

#include <algorithm>

#include "pipeline/io/base/refuse.h"
#include "pipeline/jobs/scan_file.h"
#include "pipeline/realign/realign.h"
#include "transforms/formatted.h"

namespace ninefold::jobs {
namespace {

/// Each direction, times the root of its b-value. Without b-values, all are taken to have one.
std::vector<Vector3> strengths_of(const Gradients& gradients) {
  constexpr double kMostUnweighted = 50;
  std::vector<Vector3> strengths = gradients.directions_lps;
  for (std::size_t i = 0; i < std::min(strengths.size(), gradients.b_values.size()); ++i) {
    const double b_value = gradients.b_values[i];
    strengths[i] *= b_value > kMostUnweighted ? std::sqrt(b_value) : 0;
  }
  return strengths;
}

template <typename Pose>
void read_reference(const Pose& pose, SeriesSetup& setup) {
  setup.reference.target = pose;
}

void read_reference(const ImageFile& file, SeriesSetup& setup) {
  const auto [image, header] = read_frame(file);
  setup.reference.target = image;
  setup.target = header;
  std::ranges::copy(header.files, std::back_inserter(setup.files));
  std::ranges::copy(header.warnings, std::back_inserter(setup.warnings));
  if (const auto note = io::different_patient(header.dicom, setup.header().dicom)) {
    setup.warnings.push_back(*note);
  }
}

void read_part(const RealignJob& job, const ImageFile& mask, SeriesSetup& setup) {
  const auto* file = std::get_if<ImageFile>(&job.reference);
  const auto [image, header] =
      read_mask(mask, file != nullptr ? *file : job.series.front(), setup.target);
  if (std::ranges::none_of(image.voxels(), [](float value) { return value > 0; })) {
    io::refuse(mask.path, "the mask is empty. It must be above zero in the part to follow");
  }
  setup.reference.mask = image;
  std::ranges::copy(header.files, std::back_inserter(setup.files));
}

Gradients gradients_of(const RealignJob& job, const SeriesInput& input) {
  const io::ImageHeader& header = input.header();
  if ((job.bvec || !job.directions.empty()) && !header.fsl.known) {
    io::refuse(job.series.front().path,
               "a .bvec follows the order of the voxels, which each converter of DICOM chooses. "
               "Realign the NIfTI file that came with the table");
  }
  Gradients gradients = input.gradients({job.bvec, job.bval});
  if (job.directions.empty()) {
    return gradients;
  }
  if (std::ssize(job.directions) != header.frames) {
    throw InputError(formatted("the gradient table has {} directions, and the series {} frames",
                               job.directions.size(), header.frames));
  }
  gradients.directions_lps.clear();
  for (const Vector3& direction : job.directions) {
    gradients.directions_lps.emplace_back(lps_from_fsl(header) * direction);
  }
  return gradients;
}

}  // namespace

SeriesSetup::SeriesSetup(const RealignJob& job)
    : input(job.series), target(header()), files(header().files), warnings(header().warnings) {
  if (header().frames < 2) {
    io::refuse(job.series.front().path,
               "it has one frame, and a series needs two or more. Name a 4-D image or several "
               "files, or align two scans with `ninefold register`");
  }
  std::visit([&](const auto& given) { read_reference(given, *this); }, job.reference);
  validate(header().frames, reference);
  if (job.mask) {
    read_part(job, *job.mask, *this);
  }
  gradients = gradients_of(job, input);
  std::ranges::copy(gradients.files, std::back_inserter(files));
  target.derivation = {header().dicom, target.dicom};
}

Image SeriesSetup::as_image(const io::Voxels& stored) const {
  const io::Voxels floats = io::as_floats(stored, header().rescale);
  return {header().grid, std::shared_ptr<const float>(floats.memory(), floats.as<float>().data())};
}

io::ImagePair SeriesSetup::image_pair() const {
  io::ImagePair images;
  images.set_fixed(target, {});
  images.set_moving(header(), {});
  return images;
}

Series SeriesSetup::series(const RealignJob& job) const {
  Series made{header().grid, header().frames, {}, strengths_of(gradients), job.eddy};
  if (job.eddy == Eddy::automatic && series::has_eddy_currents(made)) {
    if (const std::optional<int> axis = input.phase_axis()) {
      made.eddy = std::array{Eddy::i, Eddy::j, Eddy::k}.at(*axis);
    }
  }
  return made;
}

report::SeriesRecord SeriesSetup::record(const RealignJob& job) const {
  report::SeriesRecord own;
  for (const ImageFile& image : job.series) {
    own.paths.push_back(image.path.string());
  }
  if (const auto* file = std::get_if<ImageFile>(&job.reference)) {
    own.reference = file->path.string();
  } else if (const auto* index = std::get_if<std::int64_t>(&job.reference)) {
    own.reference = std::to_string(*index);
  } else if (std::holds_alternative<Reference::Mean>(job.reference)) {
    own.reference = "mean";
  }
  own.format = header().format;
  own.has_gradients = !gradients.empty();
  own.series = job.series.front().read.series.value_or("");
  own.grid = header().grid;
  if (const io::Annotations& said = header().annotations;
      said.has_frame_step && said.frame_unit == io::Annotations::kSeconds) {
    own.frame_step_s = header().frame_step_s;
  }
  own.settings = job.settings;
  own.warnings = warnings;
  return own;
}

}  // namespace ninefold::jobs
