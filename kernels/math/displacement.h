#pragma once

#include "kernels/math/resampling.h"

namespace ninefold {

/// A field in its own index space: it takes a point `at` to `at + shift(at)`. As in ITK, it moves
/// nothing beyond its edge.
struct FieldView {
  const Float3* shifts = nullptr;
  Int3 size;
  bool is_spline = false;  ///< The shifts are a cubic B-spline's coefficients.
  Affine3f trend;          ///< The affine map that is nearest to the field.
  Affine3f inverse_trend;
  Linear3f nodes_from_shift = {};  ///< For shifts that are stored in other units.
  bool is_endless = false;         ///< Its edge's shifts go on beyond it.
};

/// A spline's outermost coefficients only support those within.
NINEFOLD_SHARED bool covers(const FieldView& field, Float3 at) {
  return field.is_spline ? depth_within(field.size, at) >= 1
                         : field.is_endless || covers(field.size, at);
}

NINEFOLD_SHARED Sloped<Float3> spline_shift(const FieldView& field, Float3 at) {
  const Int3 base{clamp_to(static_cast<int>(at.x), 1, field.size.x - 3),
                  clamp_to(static_cast<int>(at.y), 1, field.size.y - 3),
                  clamp_to(static_cast<int>(at.z), 1, field.size.z - 3)};
  const Float3 past = at - to_float(base);
  const std::array<float, 4> x = spline_weights(past.x);
  const std::array<float, 4> y = spline_weights(past.y);
  const std::array<float, 4> z = spline_weights(past.z);
  const std::array<float, 4> dx = spline_slopes(past.x);
  const std::array<float, 4> dy = spline_slopes(past.y);
  const std::array<float, 4> dz = spline_slopes(past.z);
  Sloped<Float3> sum{};
  for (int k = 0; k < 4; ++k) {
    for (int j = 0; j < 4; ++j) {
      const Float3* row = field.shifts + flat_index(base + Int3{-1, j - 1, k - 1}, field.size);
      const Float3 along = x[0] * row[0] + x[1] * row[1] + x[2] * row[2] + x[3] * row[3];
      const Float3 slope = dx[0] * row[0] + dx[1] * row[1] + dx[2] * row[2] + dx[3] * row[3];
      sum = {sum.value + y[j] * z[k] * along, sum.dx + y[j] * z[k] * slope,
             sum.dy + dy[j] * z[k] * along, sum.dz + y[j] * dz[k] * along};
    }
  }
  return sum;
}

/// For a point that the field covers.
NINEFOLD_SHARED Sloped<Float3> shift_at(const FieldView& field, Float3 at) {
  const Sloped<Float3> stored =
      field.is_spline ? spline_shift(field, at) : blend(field.shifts, cell_around(field.size, at));
  const Linear3f& nodes = field.nodes_from_shift;
  return {nodes * stored.value, nodes * stored.dx, nodes * stored.dy, nodes * stored.dz};
}

NINEFOLD_SHARED Float3 displaced(const FieldView& field, Float3 at) {
  return covers(field, at) ? at + shift_at(field, at).value : at;
}

/// The displaced point and its slopes. Beyond the nodes the trend continues them, so that a search
/// meets no step there.
NINEFOLD_SHARED Sloped<Float3> continued(const FieldView& field, Float3 at) {
  const float first = field.is_spline ? 1 : 0;
  const Float3 last = to_float(field.size) - Float3{1 + first, 1 + first, 1 + first};
  const Float3 in{clamp_to(at.x, first, last.x), clamp_to(at.y, first, last.y),
                  clamp_to(at.z, first, last.z)};
  const Sloped<Float3> shift = shift_at(field, in);
  const Linear3f& trend = field.trend.linear;
  return {in + shift.value + trend * (at - in),
          at.x >= first && at.x < last.x ? shift.dx + Float3{1, 0, 0} : trend.x,
          at.y >= first && at.y < last.y ? shift.dy + Float3{0, 1, 0} : trend.y,
          at.z >= first && at.z < last.z ? shift.dz + Float3{0, 0, 1} : trend.z};
}

/// The point that a field without folds takes to `goal`, or NaN if none is found. It is Newton's
/// method, with a step halved until it helps.
NINEFOLD_SHARED Float3 undisplaced(const FieldView& field, Float3 goal) {
  constexpr int kMostTrials = 100;
  // In voxels, squared: a float's rounding at an index of 1000, and what nobody could see.
  constexpr float kReached = 1e-8F;
  constexpr float kNearEnough = 1e-4F;
  Float3 best = field.inverse_trend * goal;
  Float3 step;
  float least = FLT_MAX;
  for (int trial = 0; trial < kMostTrials && least > kReached; ++trial) {
    const Sloped<Float3> seen = continued(field, best + step);
    const Float3 miss = goal - seen.value;
    if (dot(miss, miss) < least) {
      least = dot(miss, miss);
      best = best + step;
      step = solved({seen.dx, seen.dy, seen.dz}, miss);
    } else if (dot(step, step) > kNearEnough) {
      step = 0.5F * step;
    } else if (least > kNearEnough) {  // Stuck on a cell's face: the slopes beyond it lead on.
      best = best + step;
      step = {};
      least = FLT_MAX;
    } else {
      break;
    }
  }
  if (!covers(field, best)) {
    return covers(field, goal) ? best : goal;
  }
  return least <= kNearEnough ? best : Float3{NAN, NAN, NAN};
}

/// One field of a chain. out[i] is where it takes, or where its inverse takes, the point
/// field_from_point * in[i]. Without `in`, the points are origin + cell. `out` may be `in`.
struct DisplaceJob {
  FieldView field;
  bool inverse = false;
  Affine3f field_from_point;
  const Float3* in = nullptr;
  Int3 origin;
  Int3 size;
  Float3* out = nullptr;

  NINEFOLD_SHARED void operator()(std::int64_t i) const {
    const Float3 at =
        field_from_point * (in != nullptr ? in[i] : to_float(origin + cell_at(i, size)));
    out[i] = inverse ? undisplaced(field, at) : displaced(field, at);
  }
};

}  // namespace ninefold
