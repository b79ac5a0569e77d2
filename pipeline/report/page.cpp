#include "pipeline/report/page.h"

#include <simdutf.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "pipeline/report/cloud.h"
#include "pipeline/report/embedded.h"
#include "pipeline/report/json.h"
#include "pipeline/report/studio.h"
#include "pipeline/report/summary.h"

namespace ninefold::report {
namespace {

constexpr int kSlices = 5;
constexpr int kSlicePixels = 352;
constexpr int kPosePixels = 168;

/// Null for a slice that misses the scan.
Json picture(const Slice& slice) {
  return std::ranges::all_of(slice.pixels, [](float shade) { return std::isnan(shade); })
             ? Json()
             : Json(data_url("image/jpeg", to_jpeg(to_grey(slice))));
}

Json plane_data(const Record& record, const Studio& studio, const View& view, const Plane& plane) {
  const Grid grid = view.slices(plane, kSlices, kSlicePixels);
  const auto fixed = studio.fixed_slices(grid);
  const auto before = studio.moving_slices(grid, record.options.model.start);
  const auto after = studio.moving_slices(grid, record.result.moving_from_fixed);
  std::vector<Json> slices(kSlices);
  tbb::parallel_for(0, kSlices, [&](int n) {
    const GreyRaster outline = studio.fixed_outline(fixed[n], grid, view);
    slices[n] = {{"fixed", picture(fixed[n])},
                 {"outline", data_url("image/png", to_png(outline))},
                 {"before", picture(before[n])},
                 {"after", picture(after[n])}};
  });
  return {{"name", plane.name},     {"letters", plane.letters},          {"width", grid.size[0]},
          {"height", grid.size[1]}, {"pixel_mm", grid.spacing_mm().x()}, {"slices", slices}};
}

/// Whole multiples of a unit are short as text, and fine enough for a plot.
Json cloud_data(const std::vector<Landscape::Node>& all, const Landscape& landscape,
                Vector3 Landscape::Mark::* place) {
  const Cloud cloud = thin(all);
  const double unit = cloud.pitch > 0 ? cloud.pitch / 20 : 1e-3;
  Json nodes = Json::array();
  for (const auto& [at, fitness] : cloud.nodes) {
    const Vector3 units = (at / unit).array().round();
    nodes.push_back({std::llround(units.x()), std::llround(units.y()), std::llround(units.z()),
                     std::round(fitness * 1e4) / 1e4});
  }
  Json marks = Json::array();
  for (const Landscape::Mark& mark : landscape.marks) {
    marks.push_back({(mark.*place).x(), (mark.*place).y(), (mark.*place).z()});
  }
  return {{"unit", unit}, {"pitch", cloud.pitch}, {"nodes", nodes}, {"marks", marks}};
}

Json landscape_data(const Landscape& landscape) {
  Json profiles = Json::array();
  for (const Landscape::Profile& profile : landscape.profiles) {
    profiles.push_back({{"offsets", profile.offsets}, {"scores", profile.scores}});
  }
  using Mark = Landscape::Mark;
  return {{"rotations", cloud_data(landscape.rotations, landscape, &Mark::rotation_deg)},
          {"positions", cloud_data(landscape.positions, landscape, &Mark::position_mm)},
          {"scales", cloud_data(landscape.scales, landscape, &Mark::scale)},
          {"profiles", profiles}};
}

/// Runs the tasks side by side, and returns their results in order.
std::vector<Json> gather(const std::vector<std::function<Json()>>& tasks, int threads) {
  std::vector<Json> results(tasks.size());
  tbb::task_arena(threads).execute([&] {
    tbb::parallel_for(std::size_t{0}, tasks.size(),
                      [&](std::size_t n) { results[n] = tasks[n](); });
  });
  return results;
}

Json page_data(const Record& record, int threads) {
  const Result& result = record.result;
  const Studio studio(record);
  const View view = studio.view(result.moving_from_fixed);

  std::vector<std::function<Json()>> tasks;
  tasks.emplace_back([&] { return result.landscape ? landscape_data(*result.landscape) : Json(); });
  for (const Plane& plane : kPlanes) {
    tasks.emplace_back([&] { return plane_data(record, studio, view, plane); });
  }
  for (std::size_t n = 0; n <= result.rivals.size(); ++n) {
    tasks.emplace_back([&, n] {
      const Affine& pose =
          n == 0 ? result.moving_from_fixed : result.rivals[n - 1].moving_from_fixed;
      return Json(data_url("image/jpeg", to_jpeg(studio.strip(pose, kPosePixels))));
    });
  }
  const std::vector<Json> parts = gather(tasks, threads);
  const auto planes = parts.begin() + 1;
  const auto poses = planes + kPlanes.size();

  Json parameters = Json::array();
  for (const auto& [name, values, unit] : parameter_rows(record)) {
    parameters.push_back({{"name", name}, {"values", values}, {"unit", unit}});
  }
  return {{"result", describe(record)},
          {"parameters", parameters},
          {"advice", scaling_advice(record)},
          {"outline_colour", kOutlineColour},
          {"landscape", parts.front()},
          {"planes", std::vector(planes, poses)},
          {"poses", std::vector(poses, parts.end())}};
}

/// Without a "<", no text in the data can end its script element.
std::string script_safe(std::string_view json) {
  std::string safe;
  for (std::size_t at = 0; (at = json.find('<')) != std::string_view::npos;) {
    safe.append(json.substr(0, at)).append("\\u003c");
    json.remove_prefix(at + 1);
  }
  return safe.append(json);
}

}  // namespace

std::string data_url(std::string_view type, std::string_view bytes) {
  std::string text(simdutf::base64_length_from_binary(bytes.size()), '\0');
  simdutf::binary_to_base64(bytes.data(), bytes.size(), text.data());
  return "data:" + std::string(type) + ";base64," + text;
}

std::string report_html(const Record& record, int threads) {
  std::string page(page_html());
  const auto fill = [&](std::string_view slot, std::string_view content) {
    page.replace(page.find(slot), slot.size(), content);
  };
  fill("/*style*/", page_style());
  fill("/*script*/", page_script());
  // Last, so that a file name is never taken for a slot.
  fill("/*data*/", script_safe(to_text(page_data(record, threads), -1)));
  return page;
}

}  // namespace ninefold::report
