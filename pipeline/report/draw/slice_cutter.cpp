#include "pipeline/report/draw/slice_cutter.h"

#include <algorithm>
#include <cmath>

#include "pipeline/device/device.h"
#include "pipeline/report/draw/outline.h"
#include "pipeline/resample/resample.h"

namespace ninefold::report {
namespace {

constexpr std::int64_t kSurveyNodes = 40;  // Along each axis of the lattice that finds the anatomy.
constexpr double kFewestPoints = 200;

Matrix3 anatomical_axes(const Grid& grid) {
  const Matrix3 own = grid.axes();
  Matrix3 best = Matrix3::Zero();
  std::array order{0, 1, 2};
  do {
    Matrix3 axes;
    for (int axis = 0; axis < 3; ++axis) {
      axes.col(axis) = own.col(order[axis]) * std::copysign(1.0, own(axis, order[axis]));
    }
    best = axes.trace() > best.trace() ? axes : best;
  } while (std::ranges::next_permutation(order).found);
  return best;
}

/// The box around a grid, after `view_from_world`.
Eigen::AlignedBox3d bounds(const Grid& grid, const Affine& view_from_world) {
  Eigen::AlignedBox3d box;
  for (int corner = 0; corner < 8; ++corner) {
    Vector3 index;
    for (int axis = 0; axis < 3; ++axis) {
      index[axis] = static_cast<double>((corner >> axis & 1) * grid.size[axis]) - 0.5;
    }
    box.extend(view_from_world * (grid.world_from_index * index));
  }
  return box;
}

/// How many of the survey's points lie at each node, along each axis.
using NodeCounts = std::array<std::array<std::int64_t, kSurveyNodes>, 3>;

/// The nodes' box that leaves out this many points on every side.
Eigen::AlignedBox3d trimmed_box(const NodeCounts& counts, double skipped) {
  const auto depth = [&](auto node) {
    int passed = 0;
    for (std::int64_t seen = *node; static_cast<double>(seen) <= skipped; seen += *++node) {
      ++passed;
    }
    return passed;
  };
  Eigen::AlignedBox3d box;
  for (int axis = 0; axis < 3; ++axis) {
    box.min()[axis] = depth(counts[axis].begin());
    box.max()[axis] = kSurveyNodes - 1 - depth(counts[axis].rbegin());
  }
  return box;
}

/// With a margin, and with room around a slab for the other scan to show where it lies.
Eigen::AlignedBox3d framed(const Eigen::AlignedBox3d& anatomy) {
  const double longest = anatomy.sizes().maxCoeff();
  const Vector3 half = (anatomy.sizes().array() + 0.2 * longest).max(0.7 * longest) / 2;
  return {anatomy.center() - half, anatomy.center() + half};
}

std::vector<float> sample(const Image& image, const Grid& grid, const Mapping& pose) {
  std::vector<float> values(grid.voxel_count());
  const auto backend = open_backend({.kind = Device::Kind::cpu, .threads = 1});
  resample(*backend, image, grid, pose, Interpolation::linear, NAN, values);
  return values;
}

}  // namespace

Raster<float> values_on(const Image& image, const Grid& grid, const Mapping& pose) {
  Raster<float> values;
  values.width = static_cast<int>(grid.size[0]);
  values.height = static_cast<int>(grid.size[1]);
  values.pixels = sample(image, grid, pose);
  return values;
}

Slice shaded(Raster<float> values, const Window& window) {
  window.shade(values.pixels);
  return values;
}

Grid View::slice(const Plane& plane, int pixels, double depth) const {
  const double pixel_mm = box.sizes().maxCoeff() / pixels;
  Grid grid{{std::lround(box.sizes()[plane.across] / pixel_mm),
             std::lround(box.sizes()[plane.down] / pixel_mm), 1}};
  Matrix3 steps;
  steps << axes.col(plane.across) * pixel_mm,
      axes.col(plane.down) * (plane.down == 2 ? -pixel_mm : pixel_mm),
      axes.col(plane.normal) * pixel_mm;
  grid.world_from_index.linear() = steps;
  Vector3 centre = box.center();
  centre[plane.normal] = core.min()[plane.normal] + depth * core.sizes()[plane.normal];
  grid.world_from_index.translation() = axes * centre - grid.centre_mm();
  return grid;
}

SliceCutter::SliceCutter(const Image& fixed, const Image& moving)
    : fixed_(fixed),
      moving_(moving),
      fixed_window_(window_for(fixed)),
      moving_window_(window_for(moving)) {}

View SliceCutter::view(const std::optional<Affine>& moving_from_fixed) const {
  const Matrix3 axes = anatomical_axes(fixed_.grid());
  const Affine world_from_view(axes);
  const auto fixed_box = bounds(fixed_.grid(), world_from_view.inverse());

  for (const std::optional<Affine>& pose : {moving_from_fixed, std::optional<Affine>()}) {
    const auto region =
        pose ? fixed_box.intersection(bounds(moving_.grid(), (*pose * world_from_view).inverse()))
             : fixed_box;
    if (region.sizes().minCoeff() <= 0) {
      continue;
    }
    const Vector3 step = region.sizes() / kSurveyNodes;
    const Affine view_from_node(Eigen::Translation3d(region.min() + step / 2) * step.asDiagonal());
    const Grid lattice{{kSurveyNodes, kSurveyNodes, kSurveyNodes},
                       world_from_view * view_from_node};
    const auto fixed = sample(fixed_, lattice, Affine::Identity());
    const auto moving = pose ? sample(moving_, lattice, *pose) : std::vector<float>();
    NodeCounts counts{};
    double points = 0;
    for (std::int64_t n = 0; n < lattice.voxel_count(); ++n) {
      if (fixed[n] > fixed_window_.foreground && (!pose || moving[n] > moving_window_.foreground)) {
        ++counts[0][n % kSurveyNodes];
        ++counts[1][n / kSurveyNodes % kSurveyNodes];
        ++counts[2][n / kSurveyNodes / kSurveyNodes];
        ++points;
      }
    }
    if (points >= kFewestPoints) {
      return {axes, framed(trimmed_box(counts, 0.002 * points).transformed(view_from_node)),
              trimmed_box(counts, 0.12 * points).transformed(view_from_node)};
    }
  }
  const Vector3 reach = fixed_box.sizes() / 4;
  return {axes, framed(fixed_box), {fixed_box.center() - reach, fixed_box.center() + reach}};
}

Slice SliceCutter::fixed_slice(const Grid& grid) const {
  return shaded(values_on(fixed_, grid), fixed_window_);
}

Slice SliceCutter::moving_slice(const Grid& grid, const Mapping& pose) const {
  return shaded(values_on(moving_, grid, pose), moving_window_);
}

GreyRaster SliceCutter::fixed_outline(const Slice& slice, const Grid& grid,
                                      const View& view) const {
  // Less blur than half a voxel would trace the interpolation's facets.
  const double blur_mm =
      std::max(view.box.sizes().maxCoeff() / 160, fixed_.grid().spacing_mm().minCoeff() / 2);
  return outline(slice, std::clamp(blur_mm / grid.spacing_mm().x(), 1.0, 6.0));
}

ColourRaster SliceCutter::overlay(const View& view, const Plane& plane, const Mapping& pose,
                                  int pixels) const {
  const Grid grid = view.slice(plane, pixels);
  const GreyRaster lines = fixed_outline(fixed_slice(grid), grid, view);
  const GreyRaster grey = to_grey(moving_slice(grid, pose));
  ColourRaster picture(grey.width, grey.height);
  for (std::size_t n = 0; n < picture.pixels.size(); ++n) {
    picture.pixels[n].fill(grey.pixels[n]);
    blend(picture.pixels[n], kOutlineColour, lines.pixels[n]);
  }
  return picture;
}

ColourRaster SliceCutter::strip(const Mapping& pose, int pixels) const {
  return strip(view(pose.trend()), pose, pixels);
}

ColourRaster SliceCutter::strip(const View& shown, const Mapping& pose, int pixels) const {
  std::vector<ColourRaster> panels;
  int width = 0;
  int height = 0;
  for (const Plane& plane : kPlanes) {
    panels.push_back(overlay(shown, plane, pose, pixels));
    width += panels.back().width;
    height = std::max(height, panels.back().height);
  }
  ColourRaster picture(width, height);
  int left = 0;
  for (const ColourRaster& panel : panels) {
    paste(panel, picture, left, (height - panel.height) / 2);
    left += panel.width;
  }
  return picture;
}

GreyRaster to_grey(const Slice& slice) {
  GreyRaster grey(slice.width, slice.height);
  const std::span shades(slice.pixels);
  std::uint8_t* out = grey.pixels.data();
#pragma omp simd
  for (std::size_t n = 0; n < shades.size(); ++n) {
    out[n] = static_cast<std::uint8_t>(static_cast<int>(255 * (shades[n] > 0 ? shades[n] : 0)));
  }
  return grey;
}

void paste(const ColourRaster& from, ColourRaster& onto, int left, int top) {
  for (int y = 0; y < from.height; ++y) {
    std::copy_n(&from(0, y), from.width, &onto(left, top + y));
  }
}

}  // namespace ninefold::report
