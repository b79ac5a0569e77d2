#include "apps/options/apply_options.h"
#include "apps/options/file_options.h"
#include "apps/python/bindings.h"
#include "ninefold/error.h"
#include "pipeline/jobs/apply_job.h"

namespace ninefold::python {
namespace {

/// A matrix, a file, a warp, or a matrix for each frame; each with whether it is inverted.
using Links =
    std::vector<std::pair<std::variant<FoundWarp, FoundMatrix, Path, std::vector<Rows>>, bool>>;

Chain chain_of(const Links& links, bool inverse, const cli::Arguments& arguments) {
  Chain chain{{}, inverse, cli::read_original_images(arguments)};
  for (const auto& [link, is_inverted] : links) {
    Link& added = chain.links.emplace_back("", is_inverted);
    if (const auto* name = std::get_if<Path>(&link)) {
      added.name = name->string();
    } else if (const auto* matrix = std::get_if<FoundMatrix>(&link)) {
      added = to_link(*matrix, "the transform");
      added.inverse = is_inverted;
    } else if (const auto* warp = std::get_if<FoundWarp>(&link)) {
      added = to_link(*warp);
      added.inverse = is_inverted;
    } else {
      for (const Rows& frame : std::get<std::vector<Rows>>(link)) {
        added.each.push_back(to_affine(frame, "a frame's transform"));
      }
    }
  }
  return chain;
}

/// Returns the image, unless it is written to `output`, and the warnings.
std::pair<std::optional<io::StoredImage>, std::vector<Note>> apply_images(
    OpenEngine& engine, const ImageArgument& image, const std::optional<ImageArgument>& reference,
    const Links& links, bool inverse, const Words& words, const std::optional<Path>& output) {
  const cli::Arguments arguments("apply",
                                 {cli::value_options(),
                                  cli::reading_options(),
                                  cli::original_image_options(),
                                  {"", {cli::voxel_size_option()}}},
                                 {words.begin(), words.end()});
  jobs::ApplyJob job{.input = {{}, cli::read_reading(arguments, "")},
                     .reference = ImageFile{{}, cli::read_reading(arguments, "reference-")},
                     .chain = chain_of(links, inverse, arguments),
                     .resampling = cli::read_resampling(arguments),
                     .output = output.value_or(""),
                     .voxel_size_mm = cli::read_voxel_size(arguments)};
  if (output && output->empty()) {
    throw InputError("output is empty. Name a file, or pass None");
  }
  engine.run([&] { take_image(job.input, image, "image", true); });
  if (reference) {
    take_image(*job.reference, *reference, "reference");
  } else {
    cli::refuse_options(arguments, {"reference-series", "reference-spacing"},
                        "without a reference");
    job.reference.reset();
  }
  auto [applied, warnings] = jobs::run_apply(job, engine.devices, monitor_for(Py_None));
  return {std::move(applied), std::move(warnings)};
}

}  // namespace

void bind_apply(nb::module_& module) {
  module.def("apply", apply_images, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg().none(), WithoutGil());
}

}  // namespace ninefold::python
