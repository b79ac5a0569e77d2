#include "apps/options/file_options.h"
#include "apps/python/bindings.h"
#include "pipeline/jobs/evaluate_job.h"

namespace ninefold::python {
namespace {

using MatricesOrFiles = std::vector<std::variant<FoundWarp, FoundMatrix, Path>>;
using PointsArgument = std::optional<std::variant<std::vector<std::array<double, 3>>, Path>>;
using OptionalImage = std::optional<ImageArgument>;

std::vector<Link> links_in(const MatricesOrFiles& transforms, std::string_view subject) {
  std::vector<Link> links;
  for (const auto& transform : transforms) {
    if (const auto* name = std::get_if<Path>(&transform)) {
      links.push_back({name->string()});
    } else if (const auto* warp = std::get_if<FoundWarp>(&transform)) {
      links.push_back(to_link(*warp));
    } else {
      links.push_back(to_link(std::get<FoundMatrix>(transform), subject));
    }
  }
  return links;
}

std::optional<jobs::PointInput> point_input(const PointsArgument& points) {
  if (!points) {
    return std::nullopt;
  }
  if (const auto* path = std::get_if<Path>(&*points)) {
    return jobs::PointInput{*path};
  }
  std::vector<Vector3> memory;
  for (const std::array<double, 3>& point : std::get<0>(*points)) {
    memory.emplace_back(point.data());
  }
  return jobs::PointInput{{}, memory};
}

std::optional<ImageFile> image_input(const OptionalImage& image, const cli::Arguments& arguments,
                                     std::string role) {
  const std::string prefix = role + '-';
  if (!image) {
    cli::refuse_options(arguments, {prefix + "series", prefix + "spacing"}, "without its image");
    return std::nullopt;
  }
  ImageFile file{{}, cli::read_reading(arguments, prefix)};
  std::ranges::replace(role, '-', '_');
  take_image(file, *image, role);
  return file;
}

/// Returns the JSON and the table.
std::pair<std::string, std::string> evaluate_transform(
    const MatricesOrFiles& transform, const MatricesOrFiles& reverse,
    const PointsArgument& fixed_points, const PointsArgument& moving_points,
    const OptionalImage& fixed_labels, const OptionalImage& moving_labels,
    const OptionalImage& fixed, const OptionalImage& moving, const Words& words) {
  const cli::OptionGroup own{"", {{"points-space", "lps|ras", ""}, {"output", "FILE", ""}}};
  const cli::Arguments arguments("evaluate",
                                 {own, cli::label_options(), cli::original_image_options()},
                                 {words.begin(), words.end()});
  const report::Evaluation evaluation =
      jobs::run_evaluate({.transform = links_in(transform, "the transform"),
                          .reverse = links_in(reverse, "reverse"),
                          .originals = {image_input(fixed, arguments, "fixed"),
                                        image_input(moving, arguments, "moving")},
                          .fixed_points = point_input(fixed_points),
                          .moving_points = point_input(moving_points),
                          .space = cli::read_point_space(arguments),
                          .fixed_labels = image_input(fixed_labels, arguments, "fixed-labels"),
                          .moving_labels = image_input(moving_labels, arguments, "moving-labels"),
                          .output = arguments.text("output")});
  return {report::evaluation_json(evaluation), report::evaluation_text(evaluation)};
}

}  // namespace

void bind_evaluate(nb::module_& module) {
  module.def("evaluate", evaluate_transform, WithoutGil());
}

}  // namespace ninefold::python
