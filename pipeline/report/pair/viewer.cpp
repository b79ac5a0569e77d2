#include "pipeline/report/pair/viewer.h"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>

#include "pipeline/report/html.h"
#include "pipeline/resample/jacobian.h"
#include "pipeline/scan/region.h"
#include "transforms/narrow.h"

namespace ninefold::report {
namespace {

constexpr int kSlices = 9;
// Along a view's longest side. With fewer, an outline is too thick to judge a fit by.
constexpr int kFewestPixels = 320;
constexpr int kMostPixels = 448;
constexpr std::size_t kPictureBytes = 20'000;
constexpr int kPixelsPerWarpNode = 4;

/// A CT is stored once for all windows. These Hounsfield units get these of a byte's levels, which
/// are finest where the windows are narrowest.
constexpr std::array<std::array<float, 2>, 6> kHounsfieldLevels{
    {{-1000, 0}, {-200, 56}, {0, 104}, {80, 148}, {300, 204}, {1600, 255}}};

float hounsfield_shade(float value) {
  const auto* above = std::find_if(kHounsfieldLevels.begin() + 1, kHounsfieldLevels.end() - 1,
                                   [&](const auto& knot) { return value < knot[0]; });
  const auto [low, low_level] = above[-1];
  const auto [high, high_level] = *above;
  const float share = std::clamp((value - low) / (high - low), 0.0F, 1.0F);
  return (low_level + (share * (high_level - low_level)) + 0.5F) / 255;
}

bool shows_something(const Slice& slice) {
  return std::ranges::any_of(slice.pixels, [](float shade) { return shade > 0.1F; });
}

/// Null for a slice that holds nothing to see.
Json picture(Raster<float> values, const Window& window) {
  if (window.is_hounsfield) {
    std::ranges::transform(values.pixels, values.pixels.begin(), hounsfield_shade);
  } else {
    window.shade(values.pixels);
  }
  return shows_something(values)
             ? Json(data_url("image/jpeg", to_jpeg(to_grey(values), kPictureBytes)))
             : Json();
}

/// The same field of view with at most two pixels to the scan's voxel, and `share` of the grid's.
/// The page stretches such a picture back.
Grid no_finer_than(const Image& scan, const Grid& grid, double share = 1) {
  constexpr double kLeastShare = 0.25;
  const double wanted = 2 * grid.spacing_mm().x() / scan.grid().spacing_mm().minCoeff();
  const Vector3 own = widen(narrow(grid.size));
  const Vector3 counts = (own * std::clamp(wanted, kLeastShare, share)).array().ceil();
  const Eigen::Translation3d half(Vector3::Constant(0.5));
  return {{std::llround(counts.x()), std::llround(counts.y()), 1},
          grid.world_from_index * half.inverse() *
              Eigen::Scaling(Vector3(own.cwiseQuotient(counts))) * half};
}

using Depths = std::array<double, kSlices>;

/// A view, with the depth of each slice along each axis, and the slice to show first.
struct Stack {
  std::string_view name;
  View view;
  std::array<Depths, 3> depths{};
  std::array<int, 3> first{kSlices / 2, kSlices / 2, kSlices / 2};
};

double depth_of(const View& view, int axis, double place) {
  return (place - view.core.min()[axis]) / view.core.sizes()[axis];
}

Stack whole_stack(const View& view) {
  Stack stack{"Whole scan", view};
  for (int n = 0; n < kSlices; ++n) {
    stack.depths[0][n] = stack.depths[1][n] = stack.depths[2][n] = n / (kSlices - 1.0);
  }
  return stack;
}

/// Its slices part the region's voxels evenly, so each passes through it, whatever its shape. The
/// nearest slice of `whole` moves to the middle one.
Stack region_stack(const Part& region, const Grid& fixed, Stack& whole) {
  constexpr double kSurroundings = 2.2;
  constexpr double kFewestVoxels = 48;
  Stack stack{"Region", {.axes = whole.view.axes, .box = {}, .core = {}}};
  const Affine view_from_index = Affine(stack.view.axes).inverse() * fixed.world_from_index;
  const double voxel_mm = fixed.spacing_mm().minCoeff();
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<double> places(region.voxels.size());
    std::ranges::transform(region.voxels, places.begin(),
                           [&](Float3 voxel) { return (view_from_index * widen(voxel))[axis]; });
    std::ranges::sort(places);
    stack.view.core.min()[axis] = places.front() - (voxel_mm / 2);
    stack.view.core.max()[axis] = places.back() + (voxel_mm / 2);
    const auto place = [&](int n) { return places[(2 * n + 1) * places.size() / kSlices / 2]; };
    for (int n = 0; n < kSlices; ++n) {
      stack.depths[axis][n] = depth_of(stack.view, axis, place(n));
    }
    const double middle = depth_of(whole.view, axis, place(kSlices / 2));
    if (std::isfinite(middle)) {
      whole.first[axis] =
          static_cast<int>(std::lround(std::clamp(middle, 0.0, 1.0) * (kSlices - 1)));
      whole.depths[axis][whole.first[axis]] = middle;
    }
  }
  const Eigen::AlignedBox3d& core = stack.view.core;
  const double longest = core.sizes().maxCoeff();
  const double side =
      std::clamp(std::max(kSurroundings * longest, kFewestVoxels * voxel_mm), longest,
                 std::max(whole.view.box.sizes().maxCoeff(), 1.1 * longest));
  stack.view.box = {core.center().array() - (side / 2), core.center().array() + (side / 2)};
  return stack;
}

/// A warp alone, as its pictures show it.
struct Bend {
  Mapping mapping;
  Image jacobian;
  double widest;  ///< The factor of volume at either end of the colours.
};

Bend bend_of(const WarpFit& warp) {
  constexpr std::array kWidest{1.1, 1.25, 1.5, 2.0, 3.0};
  const Mapping mapping(warp.forward);
  return {mapping, jacobian_of(mapping, warp.forward.grid()),
          *std::find_if(kWidest.begin(), kWidest.end() - 1,
                        [&](double factor) { return factor * warp.min_jacobian >= 1; })};
}

/// Red and green are the shifts across and down, from -`reach` to `reach` nodes. Blue is 0 outside
/// the field, 1 at a fold, and from 2 on the Jacobian's logarithm.
Json bend_data(const Bend& bend, const Grid& grid) {
  const Linear3f nodes_from_mm = narrow_linear(grid.world_from_index.linear().inverse());
  std::vector<Float3> shifts = bend.mapping.vectors_on(grid);
  float reach = 1;
  for (Float3& shift : shifts) {
    shift = nodes_from_mm * shift;
    reach = std::max({reach, std::abs(shift.x), std::abs(shift.y)});
  }
  const auto level = [](double share) {
    return static_cast<std::uint8_t>(128 + std::lround(126 * std::clamp(share, -1.0, 1.0)));
  };
  const Raster<float> volumes = values_on(bend.jacobian, grid);
  ColourRaster nodes(volumes.width, volumes.height);
  for (std::size_t n = 0; n < shifts.size(); ++n) {
    const float volume = volumes.pixels[n];
    const auto no_volume = static_cast<std::uint8_t>(std::isnan(volume) ? 0 : 1);
    nodes.pixels[n] = {level(shifts[n].x / reach), level(shifts[n].y / reach),
                       volume > 0 ? level(std::log(volume) / std::log(bend.widest)) : no_volume};
  }
  return {{"url", data_url("image/png", to_png(nodes))},
          {"reach", reach},
          {"width", nodes.width},
          {"height", nodes.height}};
}

class Pictures {
 public:
  Pictures(const Record& record, const SliceCutter& cutter, const std::optional<Part>& region)
      : record_(&record),
        cutter_(&cutter),
        region_(region ? std::optional(region->mask) : std::nullopt),
        whole_(mapping_of(record.result)),
        bend_(record.result.warp ? std::optional(bend_of(*record.result.warp)) : std::nullopt) {}

  [[nodiscard]] Json widest_jacobian() const { return bend_ ? Json(bend_->widest) : Json(); }

  [[nodiscard]] Json of(const Stack& stack) const {
    const int pixels = pixels_for(stack.view);
    std::vector<Json> slices(kPlanes.size() * kSlices);
    tbb::parallel_for(std::size_t{0}, slices.size(), [&](std::size_t n) {
      const Plane& plane = kPlanes[n / kSlices];
      slices[n] = slice(stack.view, plane, pixels, stack.depths[plane.normal][n % kSlices]);
    });
    Json planes = Json::array();
    for (auto first = slices.begin(); const Plane& plane : kPlanes) {
      const Grid grid = stack.view.slice(plane, pixels);
      planes.push_back({{"name", plane.name},
                        {"letters", plane.letters},
                        {"normal", plane.normal},
                        {"width", grid.size[0]},
                        {"height", grid.size[1]},
                        {"pixel_mm", grid.spacing_mm().x()},
                        {"first", stack.first[plane.normal]},
                        {"slices", std::vector<Json>(first, first + kSlices)}});
      first += kSlices;
    }
    return {{"name", stack.name}, {"planes", planes}};
  }

 private:
  /// A few more than the finer scan has voxels there.
  [[nodiscard]] int pixels_for(const View& view) const {
    const double voxel_mm = std::min(record_->fixed.image.grid().spacing_mm().minCoeff(),
                                     record_->moving.image.grid().spacing_mm().minCoeff());
    const double wanted = std::clamp<double>(1.3 * view.box.sizes().maxCoeff() / voxel_mm,
                                             kFewestPixels, kMostPixels);
    return static_cast<int>(wanted) / kPixelsPerWarpNode * kPixelsPerWarpNode;
  }

  [[nodiscard]] Json moving(const Grid& shown, const Mapping& pose, double share = 1) const {
    const Grid grid = no_finer_than(record_->moving.image, shown, share);
    Raster<float> values = values_on(record_->moving.image, grid, pose);
    // A warp ends with the fixed grid, and what lies beyond would show a seam.
    for (const Mapping::Step& step : pose.steps()) {
      const Affine3f node_from_pixel = narrow(pose.first() * grid.world_from_index);
      for (int y = 0; y < values.height; ++y) {
        for (int x = 0; x < values.width; ++x) {
          if (!covers(step.field->view(), node_from_pixel * to_float({x, y, 0}))) {
            values(x, y) = NAN;
          }
        }
      }
    }
    return picture(std::move(values), cutter_->moving_window());
  }

  [[nodiscard]] Json slice(const View& view, const Plane& plane, int pixels, double depth) const {
    const Grid grid = view.slice(plane, pixels, depth);
    const Image& fixed = record_->fixed.image;
    const Raster<float> values = values_on(fixed, grid);
    const Grid stored = no_finer_than(fixed, grid);
    const GreyRaster lines =
        cutter_->fixed_outline(shaded(values, cutter_->fixed_window()), grid, view);
    Json layers = {{"fixed", picture(stored.size == grid.size ? values : values_on(fixed, stored),
                                     cutter_->fixed_window())},
                   {"outline", data_url("image/png", to_png(lines))},
                   {"before", moving(grid, record_->options.model.start, 0.5)},
                   {"after", moving(grid, whole_)}};
    if (bend_) {
      layers["linear"] = moving(grid, record_->result.moving_from_fixed);
    }
    if (region_) {
      layers["region"] = data_url("image/png", to_png(to_grey(values_on(*region_, grid))));
    }
    return {
        {"place_mm", grid.centre_mm()[plane.normal]},
        {"layers", layers},
        {"bend", bend_ ? bend_data(*bend_, view.slice(plane, pixels / kPixelsPerWarpNode, depth))
                       : Json()}};
  }

  const Record* record_;
  const SliceCutter* cutter_;
  std::optional<Image> region_;
  Mapping whole_;
  std::optional<Bend> bend_;
};

std::optional<Part> region_of(const Record& record) {
  const auto& box_mm = record.options.model.region_box_mm;
  const auto region = box_mm ? box_image(*box_mm) : record.fixed.region;
  return region ? part_of({record.fixed.image}, *region) : std::nullopt;
}

Vector3 centre_of(const Part& region, const Grid& fixed) {
  Vector3 sum = Vector3::Zero();
  for (const Float3 voxel : region.voxels) {
    sum += widen(voxel);
  }
  return fixed.world_from_index * Vector3(sum / static_cast<double>(region.voxels.size()));
}

}  // namespace

Json viewer_data(const Record& record, const SliceCutter& cutter) {
  const Grid& fixed = record.fixed.image.grid();
  const std::optional<Part> region = region_of(record);
  const Pictures pictures(record, cutter, region);
  Stack whole = whole_stack(cutter.view(record.result.moving_from_fixed));
  Json views = Json::array();
  if (region) {
    views.push_back(pictures.of(region_stack(*region, fixed, whole)));
  }
  views.push_back(pictures.of(whole));
  return {{"views", views},
          {"outline_colour", kOutlineColour},
          {"region_centre_mm", region ? triple(centre_of(*region, fixed)) : Json()},
          {"hounsfield_levels", kHounsfieldLevels},
          {"is_ct",
           {{"fixed", cutter.fixed_window().is_hounsfield},
            {"moving", cutter.moving_window().is_hounsfield}}},
          {"pixels_per_warp_node", kPixelsPerWarpNode},
          {"widest_jacobian", pictures.widest_jacobian()}};
}

}  // namespace ninefold::report
