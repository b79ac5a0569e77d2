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

/// Null unless it has a volume.
std::optional<Solid> solid_of(io::Structure structure, const io::StructureSet& set,
                              const io::ImageHeader& series, const std::filesystem::path& name) {
  std::erase_if(structure.contours, [](const auto& part) { return part.shape != Shape::closed; });
  if (!io::has_volume(structure)) {
    return std::nullopt;
  }
  return Solid(io::slabs_of(structure, set, series.dicom.get(), series.grid,
                            name.string() + '#' + io::excerpt(structure.name)));
}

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
                                           const io::ImageHeader& series,
                                           const Mapping& moving_from_fixed,
                                           const std::filesystem::path& name, Inputs& inputs,
                                           const Monitor& monitor) {
  const Stack stack(series);
  const std::optional<Mapping> inverse = inverse_of(moving_from_fixed);
  std::vector<std::optional<Solid>> solids(from.chosen.size());
  std::vector<Landing> landings(solids.size());
  tbb::parallel_for(std::size_t{0}, solids.size(), [&](std::size_t i) {
    const io::Structure& structure = from.set.structures[from.chosen[i]];
    solids[i] = solid_of(structure, from.set, series, from.file.empty() ? name : from.file);
    landings[i] =
        landing_of(structure, stack, inverse.value_or(moving_from_fixed.trend().inverse()));
  });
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
    const bool has_marks = std::ranges::any_of(old.contours, is_mark);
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
    if (inverse) {
      add_marks(old, stack, *inverse, moved.back());
    } else if (has_marks) {
      warn("structure_lost/points");
    }
  }
  return moved;
}

}  // namespace ninefold::therapy
