#include "pipeline/report/pair/pair.h"

#include <tbb/parallel_for.h>
#include <tbb/parallel_invoke.h>
#include <tbb/task_arena.h>

#include <cmath>

#include "pipeline/report/draw/slice_cutter.h"
#include "pipeline/report/html.h"
#include "pipeline/report/json.h"
#include "pipeline/report/pair/cloud.h"
#include "pipeline/report/pair/viewer.h"
#include "pipeline/report/privacy.h"

namespace ninefold::report {
namespace {

constexpr int kPosePixels = 168;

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

/// The answer's picture, then each rival's.
Json pose_data(const Result& result, const SliceCutter& cutter) {
  std::vector<std::string> poses(1 + result.rivals.size());
  tbb::parallel_for(std::size_t{0}, poses.size(), [&](std::size_t n) {
    const Affine& pose = n == 0 ? result.moving_from_fixed : result.rivals[n - 1].moving_from_fixed;
    poses[n] = data_url("image/jpeg", to_jpeg(cutter.strip(pose, kPosePixels)));
  });
  return poses;
}

Json page_data(const Record& record) {
  const Result& result = record.result;
  const SliceCutter cutter(record.fixed.image, record.moving.image);
  Json viewer;
  Json poses;
  Json landscape;
  tbb::parallel_invoke(
      [&] { viewer = viewer_data(record, cutter); }, [&] { poses = pose_data(result, cutter); },
      [&] { landscape = result.landscape ? landscape_data(*result.landscape) : Json(); });
  Json parameters = Json::array();
  for (const auto& [name, values, unit] : parameter_rows(record)) {
    parameters.push_back({{"name", name}, {"values", values}, {"unit", unit}});
  }
  const Record shown = for_page(record);
  return {{"result", describe(shown)},
          {"title", record.title},
          {"options", option_entries(shown.settings)},
          {"parameters", parameters},
          {"knows_sides",
           !record.fixed.is_orientation_guessed && !record.moving.is_orientation_guessed},
          {"landscape", landscape},
          {"viewer", viewer},
          {"poses", poses}};
}

}  // namespace

std::string report_html(const Record& record, int threads) {
  const Json data = tbb::task_arena(threads).execute([&] { return page_data(record); });
  return html("report", pair_page(), to_text(data, -1));
}

}  // namespace ninefold::report
