#include <tbb/task_arena.h>

#include "apps/cli/apply_options.h"
#include "apps/cli/file_options.h"
#include "apps/python/bindings.h"
#include "pipeline/jobs/apply_job.h"

namespace ninefold::python {
namespace {

using Links = std::vector<std::variant<Rows, Path>>;

jobs::Chain chain_of(const Links& links, bool inverse, const cli::Arguments& arguments) {
  jobs::Chain chain{{}, inverse, cli::read_original_images(arguments)};
  for (const auto& link : links) {
    const auto* name = std::get_if<Path>(&link);
    chain.links.push_back(
        name != nullptr ? jobs::Link{name->string()}
                        : jobs::Link{"", false, to_affine(std::get<Rows>(link), "the transform")});
  }
  return chain;
}

/// Returns the image, unless it is written to `output`, and the warnings.
std::pair<std::optional<io::StoredImage>, std::vector<Note>> apply_chain(
    cohort::Runner& engine, const ImageArgument& image, const ImageArgument& reference,
    const Links& links, bool inverse, const Words& words, const std::optional<Path>& output) {
  const cli::Arguments arguments(
      {"apply",
       "",
       "",
       {},
       {cli::value_options(), cli::reading_options(), cli::original_image_options()},
       {}},
      {words.begin(), words.end()});
  const jobs::Resampling resampling = cli::read_resampling(arguments);
  const io::ReadOptions reading = cli::read_reading(arguments, "");
  const io::ReadOptions reference_reading = cli::read_reading(arguments, "reference-");
  check_reading(image, reading);
  check_reading(reference, reference_reading);

  const auto* reference_path = std::get_if<Path>(&reference);
  const io::ImageHeader target = reference_path != nullptr
                                     ? io::read_header(*reference_path, reference_reading)
                                     : std::get<io::StoredImage>(reference).header;
  const auto* path = std::get_if<Path>(&image);
  io::StoredImage stored =
      path != nullptr ? io::read_stored(*path, reading) : std::get<io::StoredImage>(image);
  jobs::Inputs inputs;
  inputs.note(target);
  inputs.note(stored.header);
  const Affine pose = jobs::read_chain(chain_of(links, inverse, arguments),
                                       {target.grid, stored.header.grid, {}, {}}, inputs);
  if (output) {
    io::check_image_name(*output, target.grid);
    inputs.check_output(*output);
  }
  const jobs::Resampler resampler(engine.lease(), std::move(stored), target, pose, resampling);
  if (resampler.blends_labels()) {
    inputs.warn({"labels_blended",
                 "the image looks like labels, which linear interpolation blends into values that "
                 "mean nothing. Pass interpolation='label'"});
  }
  if (!output) {
    return {resampler.whole(), inputs.warnings()};
  }
  io::write_frames(*output, resampler.header(),
                   [&](std::int64_t frame) { return resampler.frame(frame); });
  return {std::nullopt, inputs.warnings()};
}

}  // namespace

void bind_apply(nb::module_& module) {
  module.def(
      "apply",
      [](cohort::Runner& engine, const ImageArgument& image, const ImageArgument& reference,
         const Links& links, bool inverse, const Words& words, const std::optional<Path>& output) {
        return tbb::task_arena(engine.threads()).execute([&] {
          return apply_chain(engine, image, reference, links, inverse, words, output);
        });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
      WithoutGil());
}

}  // namespace ninefold::python
