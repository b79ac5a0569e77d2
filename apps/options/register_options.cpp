#include "apps/options/register_options.h"

#include <algorithm>
#include <limits>
#include <set>

#include "apps/options/device_options.h"
#include "apps/options/file_options.h"
#include "apps/options/option_rows.h"
#include "pipeline/io/base/text.h"
#include "pipeline/report/names.h"

namespace ninefold::cli {
namespace {

using jobs::RegisterJob;
using report::name_of;
using report::or_null;

constexpr std::array<std::string_view, 3> kAxisNames{"i", "j", "k"};

double read_limit(const Value& value) {
  if (value.number() < 0) {
    value.refuse("0 or more");
  }
  return value.number();
}

void read_scale_range(const Value& value, RegisterJob& job) {
  const std::vector<Value> ends = value.split(':');
  if (ends.size() != 2 || ends[0].positive_number() > ends[1].positive_number()) {
    value.refuse("LOW:HIGH, such as 0.5:2");
  }
  job.options.model.min_scale = ends[0].number();
  job.options.model.max_scale = ends[1].number();
}

void read_lock_scale(const Value& value, RegisterJob& job) {
  if (value.text().find_first_not_of("ijk") != std::string::npos) {
    value.refuse("any of the letters i, j and k, such as k or ij");
  }
  for (const char letter : value.text()) {
    job.options.model.lock_scale.at(letter - 'i') = true;
  }
}

void read_lock(const Value& value, RegisterJob& job) {
  auto& lock = job.options.model.lock;
  for (const Value& name : value.split(',')) {
    lock.at(name.among(std::span(report::kParameterNames).first(lock.size()))) = true;
  }
}

Json locked_names(std::span<const bool> lock) {
  Json names = Json::array();
  for (std::size_t i = 0; i < lock.size(); ++i) {
    if (lock[i]) {
      names.push_back(report::kParameterNames[i]);
    }
  }
  return names;
}

Eigen::AlignedBox3d read_box(const Value& value) {
  const std::vector<Value> corners = value.split(':');
  Eigen::AlignedBox3d box;
  for (const Value& corner : corners) {
    const std::vector<Value> numbers = corner.split(',');
    if (corners.size() != 2 || numbers.size() != 3) {
      value.refuse("two corners, such as -20,-30,0:20,10,45");
    }
    box.extend(Vector3(numbers[0].number(), numbers[1].number(), numbers[2].number()));
  }
  return box;
}

Json box_json(const std::optional<Eigen::AlignedBox3d>& box) {
  return box ? Json::array({report::triple(box->min()), report::triple(box->max())}) : Json();
}

ExplicitGrid read_grid(const Value& value) {
  ExplicitGrid grid;
  const std::array groups{&grid.rotation_deg, &grid.translation_mm, &grid.scale};
  std::set<std::size_t> named;
  for (const Value& entry : value.split(',')) {
    const std::vector<Value> sides = entry.split('=');
    const std::vector<Value> range = sides.size() == 2 ? sides[1].split(':') : std::vector<Value>();
    if (range.size() != 3) {
      entry.refuse("AXIS=FIRST:LAST:COUNT, such as rx=-30:30:7");
    }
    const std::size_t index = sides[0].among(report::kParameterNames);
    if (!named.insert(index).second) {
      value.refuse("each axis once");
    }
    const GridAxis axis{range[0].number(), range[1].number(),
                        range[2].integer(1, std::numeric_limits<std::int32_t>::max())};
    if (axis.count == 1 && axis.first != axis.last) {
      entry.refuse("a count of 2 or more between different ends");
    }
    groups.at(index / 3)->at(index % 3) = axis;
  }
  return grid;
}

Json grid_json(const std::optional<ExplicitGrid>& grid) {
  Json json;
  for (std::size_t i = 0; grid && i < report::kParameterNames.size(); ++i) {
    const GridAxis axis =
        std::array{grid->rotation_deg, grid->translation_mm, grid->scale}[i / 3][i % 3];
    json[std::string(report::kParameterNames[i])] = {axis.first, axis.last, axis.count};
  }
  return json;
}

void read_stiffness(const Value& value, RegisterJob& job) {
  if (!job.options.warp) {
    throw InputError("--stiffness has no effect without --warp. Add that, or leave it out.");
  }
  if (value.text() != "auto") {
    if (!io::to_number(value.text())) {
      value.refuse("auto or a number");
    }
    job.options.warp->stiffness = value.number();
  }
}

const OptionRows<RegisterJob>& register_rows() {
  using Job = RegisterJob;
  static const OptionRows<Job> rows{
      {"Which transforms may be the answer",
       {{{"dof", "3|6|7|9|12",
          "3 is translation alone, 6 rigid, 7 adds one scale, 9 a scale for each axis, and 12 "
          "shear. "
          "Default: 9."},
         [](Given given, Job& job) {
           job.options.model.dof =
               given.choice<int>({{"3", 3}, {"6", 6}, {"7", 7}, {"9", 9}, {"12", 12}});
         },
         [](const Job& job) { return Json{{"dof", job.options.dof()}}; }},
        {{"same-subject", "",
          "Both scans show one individual: --dof 6 is the default, and anatomy that differs is a "
          "reason for doubt."},
         [](Given, Job& job) { job.options.model.same_subject = true; },
         [](const Job& job) { return Json{{"same_subject", job.options.model.same_subject}}; }},
        {{"scale-axes", "fixed|moving", "Whose grid axes the scales follow. Default: fixed."},
         [](Given given, Job& job) {
           job.options.model.scale_axes = given.among<ScaleAxes>(report::kScaleAxesNames);
         },
         [](const Job& job) {
           return Json{{"scale_axes", name_of(job.options.model.scale_axes)}};
         }},
        {{"scale-range", "LOW:HIGH",
          "The limits of each scale. Default: 0.75:1.33, widened towards 0.5:2 if the answer "
          "needs it."},
         read_scale_range,
         [](const Job& job) {
           return Json{{"scale_range", job.options.scale_range()},
                       {"scale_range_given", job.options.model.min_scale.has_value()}};
         }},
        {{"lock-scale", "ijk", "Do not scale along these grid axes: any of i, j and k."},
         read_lock_scale,
         [](const Job& job) { return Json{{"lock_scale", job.options.model.lock_scale}}; }},
        {{"lock", "rx,ry,tz",
          "Keep these at the starting pose's values: any of rx ry rz tx ty tz."},
         read_lock,
         [](const Job& job) { return Json{{"lock", locked_names(job.options.model.lock)}}; }},
        {column({"init", "FILE",
                 "The starting pose, as a transform file. Default: the headers' pose."}),
         [](Given given, Job& job) { job.init = given.text(); },
         [](const Job& job) {
           return Json{{"init", report::text_or_null(job.init.value_or(""))}};
         }},
        {{"max-rotation", "DEG", "Turn no further from the starting pose. Default: no limit."},
         [](Given given, Job& job) { job.options.model.max_rotation_deg = read_limit(given); },
         [](const Job& job) {
           return Json{{"max_rotation_deg", or_null(job.options.model.max_rotation_deg)}};
         }},
        {{"max-translation", "MM", "Shift no further from the starting pose. Default: no limit."},
         [](Given given, Job& job) { job.options.model.max_translation_mm = read_limit(given); },
         [](const Job& job) {
           return Json{{"max_translation_mm", or_null(job.options.model.max_translation_mm)}};
         }},
        {{"mirror", "off|check|allow",
          "Also search reflections, and flag a better one (check) or return it (allow). "
          "Default: check, but off with --local, --grid or --no-refine."},
         [](Given given, Job& job) {
           job.options.model.mirror = given.among<Mirror>(report::kMirrorNames);
         },
         [](const Job& job) { return Json{{"mirror", name_of(job.options.mirror())}}; }}}},
      {"How to search",
       {{{"effort", "fast|normal|thorough", "How dense the grid is. Default: normal."},
         [](Given given, Job& job) {
           job.options.search.effort = given.among<Effort>(report::kEffortNames);
         },
         [](const Job& job) { return Json{{"effort", name_of(job.options.search.effort)}}; }},
        {{"local", "", "Take no pose from a grid: only refine the starting pose."},
         [](Given, Job& job) { job.options.search.local = true; },
         [](const Job& job) { return Json{{"local", job.options.search.local}}; }},
        {{"grid", "AXIS=FIRST:LAST:COUNT,...",
          "An explicit grid of offsets from the starting pose, on any of rx ry rz (degrees), tx ty "
          "tz (mm) and sx sy sz (factors). Other axes hold one node."},
         [](Given given, Job& job) { job.options.search.grid = read_grid(given); },
         [](const Job& job) { return Json{{"grid", grid_json(job.options.search.grid)}}; }},
        {{"metric", "auto|orientation|ncc|cr|nmi",
          "The score of the last refinement and of an explicit grid: edge orientation, "
          "correlation, "
          "correlation ratio or normalised mutual information. Default: auto."},
         [](Given given, Job& job) {
           job.options.search.metric = given.among<Metric>(report::kMetricNames);
         },
         [](const Job& job) { return Json{{"metric", name_of(job.options.search.metric)}}; }},
        {{"no-refine", "", "Return the best node of the grid as it is."},
         [](Given, Job& job) { job.options.search.refine = false; },
         [](const Job& job) { return Json{{"refine", job.options.search.refine}}; }},
        {{"pick", "N", "Take the Nth rival as the answer."},
         [](Given given, Job& job) {
           job.options.search.pick = static_cast<int>(given.integer(0, 999));
         },
         [](const Job& job) { return Json{{"pick", job.options.search.pick}}; }},
        {{"strict", "", "Exit with 3 unless the verdict is confident. This is the default."}},
        {{"no-strict", "", "Exit with 0 on an ambiguous verdict too."}}}},
      {"A warp after the linear answer",
       {{{"warp", "",
          "Go on to find a smooth, invertible warp. The matrix stays the linear part, and the "
          "image and the pictures show both."},
         [](Given, Job& job) { job.options.warp.emplace(); },
         [](const Job& job) { return Json{{"warp", job.options.warp.has_value()}}; }},
        {{"warp-along", "i|j|k",
          "The same, but only along this voxel axis of the moving scan, as an EPI is distorted."},
         [](Given given, Job& job) {
           job.options.warp = {{.along = given.among<int>(kAxisNames), .stiffness = {}}};
         },
         [](const Job& job) {
           const auto along = job.options.warp.value_or(WarpOptions()).along;
           return Json{{"warp_along", along ? Json(kAxisNames.at(*along)) : Json()}};
         }},
        {{"stiffness", "auto|NUMBER",
          "How smooth the warp is: from 0.5 to 100, and the larger the smoother. Default: auto, "
          "which "
          "chooses from the scans."},
         read_stiffness,
         [](const Job& job) {
           const auto& warp = job.options.warp;
           return Json{{"stiffness", warp && warp->stiffness
                                         ? Json(*warp->stiffness)
                                         : report::text_or_null(warp ? "auto" : "")}};
         }}}},
      {"The report",
       {{{"title", "TEXT", "Its heading. Default: the scans' file names, or their modalities."},
         [](Given given, Job& job) { job.title = given.text(); },
         [](const Job& job) { return Json{{"title", report::text_or_null(job.title)}}; }}}},
      {"Inputs",
       {{column(
             {"fixed-mask", "FILE", "The score counts where this image, on any grid, is above 0."}),
         [](Given given, Job& job) { job.fixed.mask = given.text(); }},
        {column({"moving-mask", "FILE", "The same for the moving scan."}),
         [](Given given, Job& job) { job.moving.mask = given.text(); }},
        {column({"region", "FILE",
                 "Align on everything, then refine on this mask of the fixed scan, such as a "
                 "tumour."}),
         [](Given given, Job& job) { job.fixed.region.emplace().path = given.text(); }},
        {{"region-box", "X,Y,Z:X,Y,Z", "The same for a box between two corners, in LPS mm."},
         [](Given given, Job& job) { job.options.model.region_box_mm = read_box(given); },
         [](const Job& job) {
           return Json{{"region_box_mm", box_json(job.options.model.region_box_mm)}};
         }},
        {column({"fixed-frame", "N|mean",
                 "Of a 4-D file, counted from 0. Default: 0, or if faint the mean."})},
        {column({"moving-frame", "N|mean", "The same for the moving scan."})},
        {column({"fixed-series", "NUMBER|UID", "Of a DICOM folder that holds several."})},
        {column({"moving-series", "NUMBER|UID", "The same for the moving scan."})},
        {column({"fixed-spacing", "X,Y,Z",
                 "The voxel size in mm, if the file has none or a wrong one."})},
        {column({"moving-spacing", "X,Y,Z", "The same for the moving scan."})}}}};
  return rows;
}

}  // namespace

std::vector<OptionGroup> register_options() { return groups_of(register_rows()); }

std::vector<OptionGroup> with_register_options(std::vector<OptionGroup> groups) {
  std::ranges::move(register_options(), std::back_inserter(groups));
  groups.push_back(device_options());
  return groups;
}

jobs::RegisterJob read_register_options(const Arguments& arguments) {
  jobs::RegisterJob job;
  job.fixed.read = read_reading(arguments, "fixed-");
  job.moving.read = read_reading(arguments, "moving-");
  return read_rows(register_rows(), arguments, job);
}

bool is_flagged(Verdict verdict, const Arguments& arguments) {
  return verdict == Verdict::no_match ||
         (verdict == Verdict::ambiguous && !arguments.has("no-strict"));
}

}  // namespace ninefold::cli
