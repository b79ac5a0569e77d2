#pragma once

// What is done to a field of shifts while it is fitted, and to hand it over. Shifts are in
// millimetres along the fixed grid's axes.

#include <variant>

#include "kernels/math/warp_match.h"

// NOLINTBEGIN(*-member-init): each lane is filled before it is read.
namespace ninefold {

/// Solves for each node's step, and has it act before the field. A small, smooth step is
/// invertible, and so is what comes of many.
struct StepJob {
  static constexpr bool kReadsNeighbours = false;
  Layers out;
  Layers shifts;
  std::array<Layers, 3> parts;  ///< As `PullJob` has them.
  Float3 nodes_per_mm;
  /// From 0, where the curvature counts as alike in all directions, to 1, where a node may go far
  /// along an edge.
  float anisotropy = 0;
  float damping = 0;
  float gain_mm = 1;
  float longest_mm = 1;
  Float3 along;  ///< The only direction to move in, of length 1, or else zero.

  template <int Count>
  NINEFOLD_SHARED void run(const Lanes& lanes) const {
    Vectors<Count> steps;
    Places<Count> places;
    std::array<Cubes<Count>, 3> cubes;
    const float held = dot(along, along);
    NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
      const std::int64_t at = lanes.index + i;
      const Float3 squares = parts[1].vector(at);
      const Float3 cross = anisotropy * parts[2].vector(at);
      const float even = (1 - anisotropy) * (squares.x + squares.y + squares.z) + damping;
      const Linear3f bend{{anisotropy * squares.x + even, cross.x, cross.z},
                          {cross.x, anisotropy * squares.y + even, cross.y},
                          {cross.z, cross.y, anisotropy * squares.z + even}};
      const Float3 force = gain_mm * parts[0].vector(at);
      const Float3 step = (1 - held) * solved(bend, force) +
                          (dot(along, force) / (dot(along, bend * along) + (1 - held))) * along;
      steps.set(i, limited(step, longest_mm));
      places.set(i, out.size,
                 to_float(lanes.cell + Int3{i, 0, 0}) + each_times(nodes_per_mm, steps[i]));
    }
    places.read(shifts, cubes);
    NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
      out.set(lanes.index + i, steps[i] + places.blended(cubes, i).value);
    }
  }

  NINEFOLD_SHARED static Float3 limited(Float3 step, float longest) {
    return (longest / clamp_to(sqrtf(dot(step, step)), longest, FLT_MAX)) * step;
  }
};

/// A field's change of volume at a node, by central differences.
NINEFOLD_SHARED float jacobian_at(const Layers& shifts, Float3 nodes_per_mm, std::int64_t at,
                                  const Lanes& lanes) {
  const auto [back, ahead] = std::array{lanes.back, lanes.ahead};
  const Float3 per_mm{nodes_per_mm.x / (back.x == 0 || ahead.x == 0 ? 1.F : 2.F),
                      nodes_per_mm.y / (back.y == 0 || ahead.y == 0 ? 1.F : 2.F),
                      nodes_per_mm.z / (back.z == 0 || ahead.z == 0 ? 1.F : 2.F)};
  return spanned_volume(
      Float3{1, 0, 0} + per_mm.x * (shifts.vector(at + ahead.x) - shifts.vector(at + back.x)),
      Float3{0, 1, 0} + per_mm.y * (shifts.vector(at + ahead.y) - shifts.vector(at + back.y)),
      Float3{0, 0, 1} + per_mm.z * (shifts.vector(at + ahead.z) - shifts.vector(at + back.z)));
}

/// Moves each node towards its neighbours' mean, and further where the volume changes much. So a
/// warp resists folding as rubber does.
struct RelaxJob {
  static constexpr bool kReadsNeighbours = true;
  Layers out;
  Layers shifts;
  Float3 nodes_per_mm;
  float share = 0;
  float barrier = 0;

  template <int Count>
  NINEFOLD_SHARED void run(const Lanes& lanes) const {
    constexpr float kMostShare = 6.F / 7;  // Any more, and a node would overshoot.
    const auto [back, ahead] = std::array{lanes.back, lanes.ahead};
    NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
      const std::int64_t at = lanes.index + i;
      const float volume = clamp_to(jacobian_at(shifts, nodes_per_mm, at, lanes), 0.01F, FLT_MAX);
      const Float3 around = shifts.vector(at + back.x) + shifts.vector(at + ahead.x) +
                            shifts.vector(at + back.y) + shifts.vector(at + ahead.y) +
                            shifts.vector(at + back.z) + shifts.vector(at + ahead.z);
      const float towards = clamp_to(share + barrier * (volume + 1 / volume - 2), 0.F, kMostShare);
      out.set(at, (1 - towards) * shifts.vector(at) + (towards / 6) * around);
    }
  }
};

/// Minus the Jacobian, so that the largest value is where a field comes nearest to folding.
struct SqueezeJob {
  static constexpr bool kReadsNeighbours = true;
  Layers out;
  Layers shifts;
  Float3 nodes_per_mm;

  template <int Count>
  NINEFOLD_SHARED void run(const Lanes& lanes) const {
    NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
      out[0][lanes.index + i] = -jacobian_at(shifts, nodes_per_mm, lanes.index + i, lanes);
    }
  }
};

/// Goes each node's own share of the way from one field to another.
struct MixJob {
  static constexpr bool kReadsNeighbours = false;
  Layers out;
  Layers from;
  Layers to;
  const float* shares = nullptr;

  template <int Count>
  NINEFOLD_SHARED void run(const Lanes& lanes) const {
    NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
      const std::int64_t at = lanes.index + i;
      out.set(at, from.vector(at) + shares[at] * (to.vector(at) - from.vector(at)));
    }
  }
};

/// A field on nodes of its own, as seen from the voxels of a job.
struct PlacedField {
  Layers shifts;
  Float3 first;  ///< Where voxel 0 lies among its nodes.
  Float3 nodes_per_voxel;
  Float3 nodes_per_mm;

  NINEFOLD_SHARED Float3 node_at(Int3 cell) const {
    return first + each_times(nodes_per_voxel, to_float(cell));
  }
};

/// Samples `guess` at each voxel, and then improves it as the inverse of `undone`, for `rounds` of
/// Newton's method. Unlike `undisplaced`, it does the same work at every voxel, so it vectorises.
struct HandOverJob {
  static constexpr bool kReadsNeighbours = false;
  Layers out;
  int first_plane = 0;  ///< Of the voxels, for a part of the whole.
  /// Whether each voxel's three numbers lie together, after `turn`, and not in layers.
  bool is_interleaved = false;
  Linear3f turn;
  PlacedField guess;
  PlacedField undone;
  int rounds = 0;

  template <int Count>
  NINEFOLD_SHARED void run(const Lanes& lanes) const {
    const Int3 cell = lanes.cell + Int3{0, 0, first_plane};
    Places<Count> places;
    std::array<Cubes<Count>, 3> cubes;
    NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
      places.set(i, guess.shifts.size, guess.node_at(cell + Int3{i, 0, 0}));
    }
    places.read(guess.shifts, cubes);
    Vectors<Count> best;
    Vectors<Count> steps;
    std::array<float, Count> least;
    NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
      best.set(i, places.blended(cubes, i).value);
      steps.set(i, {});
      least[i] = FLT_MAX;
    }
    for (int round = 0; round < rounds; ++round) {
      NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
        places.set(i, undone.shifts.size,
                   undone.node_at(cell + Int3{i, 0, 0}) +
                       each_times(undone.nodes_per_mm, best[i] + steps[i]));
      }
      places.read(undone.shifts, cubes);
      NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
        const Sloped<Float3> seen = places.blended(cubes, i);
        const Float3 miss = -1 * (best[i] + steps[i] + seen.value);
        const Float3 next = newton_step(seen, miss);
        const float helps = dot(miss, miss) < least[i] ? 1 : 0;  // If not, half is tried next.
        least[i] = helps > 0 ? dot(miss, miss) : least[i];
        best.set(i, best[i] + helps * steps[i]);
        steps.set(i, helps * next + (1 - helps) / 2 * steps[i]);
      }
    }
    if (is_interleaved) {
      NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
        const Float3 vector = turn * (best[i] + steps[i]);
        float* three = out.data + 3 * (lanes.index + i);
        three[0] = vector.x;
        three[1] = vector.y;
        three[2] = vector.z;
      }
    } else {
      NINEFOLD_LANES for (int i = 0; i < Count; ++i) {
        out.set(lanes.index + i, best[i] + steps[i]);
      }
    }
  }

  NINEFOLD_SHARED Float3 newton_step(const Sloped<Float3>& seen, Float3 miss) const {
    constexpr float kLeastVolume = 0.01F;
    constexpr float kMostGain = 4;  // Where space is squeezed, the slopes would lead far astray.
    const Float3 per_mm = undone.nodes_per_mm;
    const Linear3f slopes{Float3{1, 0, 0} + per_mm.x * seen.dx,
                          Float3{0, 1, 0} + per_mm.y * seen.dy,
                          Float3{0, 0, 1} + per_mm.z * seen.dz};
    const float volume =
        clamp_to(spanned_volume(slopes.x, slopes.y, slopes.z), kLeastVolume, FLT_MAX);
    return StepJob::limited((1 / volume) * adjugate_times(slopes, miss),
                            kMostGain * sqrtf(dot(miss, miss)) + FLT_EPSILON);
  }
};

/// Each has `run<Count>(lanes)`, which makes that many voxels of `out`.
using SweepJob = std::variant<LookJob, SquareJob, AgreementJob, PullJob, StepJob, RelaxJob,
                              SqueezeJob, MixJob, HandOverJob>;

}  // namespace ninefold
// NOLINTEND(*-member-init)
