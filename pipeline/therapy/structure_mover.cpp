#include "pipeline/therapy/structure_mover.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "pipeline/io/base/refuse.h"
#include "pipeline/therapy/slice_tracer.h"

namespace ninefold::therapy {
namespace {

using Shape = io::Contour::Shape;

/// A series' own slices, which may be uneven where its grid is not.
class Stack {
 public:
  explicit Stack(const io::ImageHeader& series)
      : grid_(series.grid),
        index_from_world_(grid_.world_from_index.inverse()),
        normal_(series.dicom->normal),
        planes_(series.dicom->volumes.front()) {}

  [[nodiscard]] const std::vector<io::DicomPlane>& planes() const { return planes_; }

  [[nodiscard]] Grid slice(const io::DicomPlane& plane) const {
    const Affine& first = grid_.world_from_index;
    const double index =
        (plane.depth_mm - normal_.dot(first.translation())) / normal_.dot(first.linear().col(2));
    return {{grid_.size[0], grid_.size[1], 1}, first * Eigen::Translation3d(0, 0, index)};
  }

  /// Within its pixels' edges, and half a slice beyond its ends.
  [[nodiscard]] bool holds(const Vector3& point) const {
    const Eigen::Array2d middle(double(grid_.size[0] - 1) / 2, double(grid_.size[1] - 1) / 2);
    const Eigen::Array2d pixel = (index_from_world_ * point).head<2>();
    const auto face = [](const auto& end) {
      return (1.5 * end[0].depth_mm) - (0.5 * end[1].depth_mm);
    };
    const double depth_mm = normal_.dot(point);
    return ((pixel - middle).abs() < middle + 0.6).all() && depth_mm >= face(planes_.begin()) &&
           depth_mm <= face(planes_.rbegin());
  }

  /// The nearest slice to a point. For a line, the one that it lies in.
  [[nodiscard]] std::optional<io::DicomPlane> plane_of(const io::Contour& contour) const {
    const auto gap_mm = [&](const io::DicomPlane& plane, const Vector3& point) {
      return std::abs(plane.depth_mm - normal_.dot(point));
    };
    const Vector3& first = contour.points_mm.front();
    const io::DicomPlane nearest =
        std::ranges::min(planes_, {}, [&](const auto& plane) { return gap_mm(plane, first); });
    const auto lies_in = [&](const Vector3& point) { return gap_mm(nearest, point) < 0.01; };
    const bool fits = contour.shape == Shape::point
                          ? holds(first)
                          : std::ranges::all_of(contour.points_mm, lies_in);
    return fits ? std::optional(nearest) : std::nullopt;
  }

 private:
  Grid grid_;
  Affine index_from_world_;
  Vector3 normal_;
  std::vector<io::DicomPlane> planes_;
};

/// The step between the grid's slices, if the slabs lie on those.
std::optional<double> step_under(const io::Slabs& solid, const Grid& grid) {
  const Vector3 steps = grid.world_from_index.linear().transpose() * solid.normal;
  const double step_mm = steps.cwiseAbs().maxCoeff();
  const double first_mm = solid.normal.dot(grid.world_from_index.translation());
  const auto lies_on_one = [&](const io::Slab& slab) {
    return std::abs(std::remainder(slab.depth_mm - first_mm, step_mm)) < 0.05 * step_mm;
  };
  const bool fits =
      steps.lpNorm<1>() < 1.01 * step_mm && std::ranges::all_of(solid.slabs, lies_on_one);
  return fits ? std::optional(step_mm) : std::nullopt;
}

/// Null unless it has a volume. Throws InputError, starting with `name`, if it cannot be used.
std::optional<io::Slabs> slabs_for(io::Structure structure, const io::StructureSet& set,
                                   const std::optional<io::ImageHeader>& drawn_on,
                                   const io::ImageHeader& series, const std::string& name) {
  std::erase_if(structure.contours, [](const auto& part) { return part.shape != Shape::closed; });
  if (structure.problem.empty() && !io::has_volume(structure)) {
    return std::nullopt;
  }
  const io::ImageHeader& scan =
      drawn_on && !series.dicom->shares_images_with(io::identity_of(structure, set)) ? *drawn_on
                                                                                     : series;
  io::Slabs slabs = io::slabs_of(structure, set, scan.dicom.get(), scan.grid, name);
  if (slabs.is_guessed && drawn_on) {
    structure.plane_step_mm = step_under(slabs, drawn_on->grid).value_or(0);
    return io::slabs_of(structure, set, scan.dicom.get(), scan.grid, name);
  }
  return slabs;
}

/// What was amiss in making a structure's solid.
struct Flaws {
  std::string problem;    ///< Why it cannot be used.
  double guessed_mm = 0;  ///< The thickness of a slab, if that is a guess.
};

/// Each solid's contours, by rising depth.
std::vector<std::vector<io::Contour>> trace_solids(const std::vector<std::optional<Solid>>& solids,
                                                   const Stack& stack,
                                                   const Mapping& moving_from_fixed,
                                                   const Monitor& monitor) {
  const std::vector<io::DicomPlane>& planes = stack.planes();
  std::vector<std::vector<std::pair<std::size_t, io::Contour>>> found(planes.size());
  const auto trace_plane = [&](std::size_t k) {
    const SliceTracer tracer(stack.slice(planes[k]), moving_from_fixed);
    for (std::size_t i = 0; i < solids.size(); ++i) {
      if (const std::optional<Solid>& solid = solids[i]) {
        for (std::vector<Vector3>& points : tracer.trace(*solid)) {
          found[k].emplace_back(i, io::Contour{.points_mm = std::move(points), .plane = planes[k]});
        }
      }
    }
  };
  // Progress is told on the calling thread alone.
  const std::size_t at_once = 16 * std::size_t(tbb::this_task_arena::max_concurrency());
  for (std::size_t first = 0; first < planes.size(); first += at_once) {
    if (monitor.stop.stop_requested()) {
      throw Cancelled();
    }
    if (monitor.progress) {
      monitor.progress("resample", double(first) / double(planes.size()));
    }
    tbb::parallel_for(first, std::min(first + at_once, planes.size()), trace_plane);
  }
  std::vector<std::vector<io::Contour>> contours(solids.size());
  for (auto& on_plane : found) {
    for (auto& [i, contour] : on_plane) {
      contours[i].push_back(std::move(contour));
    }
  }
  return contours;
}

/// Nothing for a warp that folds. Outlines are looked up through that all the same, as voxels are.
std::optional<Mapping> inverse_of(const Mapping& moving_from_fixed) try {
  for (const Mapping::Step& step : moving_from_fixed.steps()) {
    if (!step.inverse) {
      step.field->require_no_folds();
    }
  }
  return moving_from_fixed.inverse();
} catch (const InputError&) {
  return std::nullopt;
}

/// How much of a structure lands in the series.
struct Landing {
  bool is_any_in = false;
  bool is_any_out = false;
};

Landing landing_of(const io::Structure& structure, const Stack& stack,
                   const Mapping& fixed_from_moving) {
  // Tracing a point back through a warp is slow, and its neighbours lie a pixel away.
  const std::size_t stride = fixed_from_moving.is_linear() ? 1 : 4;
  Landing landing;
  for (const io::Contour& contour : structure.contours) {
    for (std::size_t i = 0; i < contour.points_mm.size(); i += stride) {
      const bool is_in = stack.holds(fixed_from_moving(contour.points_mm[i]));
      (is_in ? landing.is_any_in : landing.is_any_out) = true;
    }
  }
  return landing;
}

bool is_mark(const io::Contour& contour) {
  return contour.shape != Shape::closed && !contour.points_mm.empty();
}

void add_marks(const io::Structure& from, const Stack& stack, const Mapping& fixed_from_moving,
               io::Structure& to) {
  for (const io::Contour& mark : from.contours) {
    if (is_mark(mark)) {
      io::Contour& moved = to.contours.emplace_back(mark.shape);
      std::ranges::transform(mark.points_mm, std::back_inserter(moved.points_mm),
                             fixed_from_moving);
      moved.plane = stack.plane_of(moved);
    }
  }
}

}  // namespace

std::vector<io::Structure> move_structures(const io::ChosenStructures& from,
                                           const std::optional<io::ImageHeader>& drawn_on,
                                           const io::ImageHeader& series,
                                           const Mapping& moving_from_fixed,
                                           const std::filesystem::path& name, Inputs& inputs,
                                           const Monitor& monitor) {
  const Stack stack(series);
  const std::optional<Mapping> inverse = inverse_of(moving_from_fixed);
  std::vector<std::optional<Solid>> solids(from.chosen.size());
  std::vector<Landing> landings(solids.size());
  std::vector<Flaws> flaws(solids.size());
  const auto full_name = [&](std::size_t i) {
    return (from.file.empty() ? name : from.file).string() + '#' +
           io::excerpt(from.set.structures[from.chosen[i]].name);
  };
  tbb::parallel_for(std::size_t{0}, solids.size(), [&](std::size_t i) {
    const io::Structure& structure = from.set.structures[from.chosen[i]];
    try {
      if (auto slabs = slabs_for(structure, from.set, drawn_on, series, full_name(i))) {
        const io::Slab& first = slabs->slabs.front();
        flaws[i].guessed_mm = slabs->is_guessed ? first.high_mm - first.low_mm : 0;
        solids[i].emplace(std::move(*slabs));
      }
    } catch (const InputError& error) {
      flaws[i].problem = std::string(error.what()).substr(full_name(i).size() + 2);
      return;
    }
    landings[i] =
        landing_of(structure, stack, inverse.value_or(moving_from_fixed.trend().inverse()));
  });
  if (std::ranges::count(flaws, "", &Flaws::problem) == 0) {
    io::refuse(full_name(0), "{}", flaws.front().problem);
  }
  auto traced = trace_solids(solids, stack, moving_from_fixed, monitor);
  if (std::ranges::none_of(landings, &Landing::is_any_in) &&
      std::ranges::any_of(landings, &Landing::is_any_out) &&
      std::ranges::all_of(traced, [](const auto& contours) { return contours.empty(); })) {
    io::refuse(name,
               "it lies wholly outside the series, so the result would be blank. Check that the "
               "transforms align the two, their order, and which are inverted");
  }

  std::vector<io::Structure> moved;
  for (std::size_t i = 0; i < solids.size(); ++i) {
    const io::Structure& old = from.set.structures[from.chosen[i]];
    const auto warn = [&](Code code) {
      inputs.warn(file_note(code, name, {{"structure", io::excerpt(old.name)}}));
    };
    const bool is_usable = flaws[i].problem.empty();
    if (!is_usable) {
      inputs.warn(file_note("structure_lost/unusable", name,
                            {{"structure", io::excerpt(old.name)}, {"cause", flaws[i].problem}}));
    } else if (flaws[i].guessed_mm > 0) {
      inputs.warn(
          file_note("thickness_guessed", name,
                    {{"structure", io::excerpt(old.name)}, {"thickness", flaws[i].guessed_mm}}));
    }
    const bool has_marks = is_usable && std::ranges::any_of(old.contours, is_mark);
    if (solids[i] && traced[i].empty()) {
      warn(landings[i].is_any_in ? Code("structure_lost") : Code("structure_cut/wholly"));
    } else if (landings[i].is_any_out) {
      warn(solids[i] ? Code("structure_cut") : Code("structure_cut/points"));
    } else if (!solids[i] && !has_marks && landings[i].is_any_in) {
      warn("structure_lost");
    }
    moved.push_back({.number = old.number,
                     .name = old.name,
                     .frame_uid = series.dicom->frame_uid,
                     .contours = std::move(traced[i]),
                     .colour = old.colour});
    if (has_marks && inverse) {
      add_marks(old, stack, *inverse, moved.back());
    } else if (has_marks) {
      warn("structure_lost/points");
    }
  }
  return moved;
}

}  // namespace ninefold::therapy
