#include "pipeline/score/cell_shifts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/score/orientation_score.h"
#include "transforms/linear_algebra.h"
#include "transforms/narrow.h"

namespace ninefold {
namespace {

constexpr Int3 kShifts{kShiftSide, kShiftSide, kShiftSide};
constexpr Int3 kNoShift{kShiftReach, kShiftReach, kShiftReach};

/// A plain edge fits as well anywhere along itself, and a slight cost a square step keeps it put.
constexpr double kShiftCost = 0.015;

/// The best shift in steps, refined by the quadric through its neighbours.
CellShift peak_of(std::span<const float> cosines) {
  static const auto kCosts = [] {
    std::array<double, kShiftCount> costs{};
    for (int i = 0; i < kShiftCount; ++i) {
      costs[i] = kShiftCost * widen(cell_at(i, kShifts) - kNoShift).squaredNorm();
    }
    return costs;
  }();
  const auto worth = [&](std::int64_t i) { return cosines[i] - kCosts[i]; };
  const auto at = [&](Int3 node) { return worth(flat_index(node, kShifts)); };
  std::int64_t first = flat_index(kNoShift, kShifts);
  double highest = worth(first);
  for (int i = 0; i < kShiftCount; ++i) {
    if (worth(i) > highest) {
      first = i;
      highest = worth(i);
    }
  }
  const Int3 best = cell_at(first, kShifts);
  const auto inner = [](int i) { return std::clamp(i, 1, kShiftSide - 2); };
  const Int3 middle{inner(best.x), inner(best.y), inner(best.z)};
  constexpr std::array<Int3, 3> kAxes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  Vector3 slope;
  Matrix3 bend;
  for (int i = 0; i < 3; ++i) {
    const Int3 a = kAxes[i];
    slope[i] = (at(middle + a) - at(middle - a)) / 2;
    bend(i, i) = 2 * at(middle) - at(middle + a) - at(middle - a);
    for (int j = 0; j < i; ++j) {
      const Int3 b = kAxes[j];
      bend(i, j) = bend(j, i) =
          (at(middle + a - b) + at(middle - a + b) - at(middle + a + b) - at(middle - a - b)) / 4;
    }
  }
  const Spectrum<3> spectrum(bend);
  const Matrix3& axes = spectrum.axes;
  const Vector3 bends = spectrum.values.cwiseMax(2 * kShiftCost);
  const Vector3 peak = widen(middle) + axes * (axes.transpose() * slope).cwiseQuotient(bends);
  return {.shift_mm = widen(best - kNoShift) + (peak - widen(best)).cwiseMax(-0.6).cwiseMin(0.6),
          .match = cosines[flat_index(best, kShifts)],
          .typical = std::reduce(cosines.begin(), cosines.end(), 0.0) / kShiftCount,
          .still = cosines[flat_index(kNoShift, kShifts)]};
}

/// Features fade within a step of where a scan ends.
NodesInside well_inside(const PreparedScan& scan, const Affine& world_from_node, double step_mm) {
  const Grid& grid = scan.grid();
  const Vector3 margin =
      (step_mm * grid.spacing_mm().cwiseInverse()).cwiseMin(0.25 * widen(narrow(grid.size)));
  return {narrow(grid.size), narrow(grid.world_from_index.inverse() * world_from_node),
          narrow_point(margin), scan.mask_on(grid)};
}

}  // namespace

std::vector<CellShift> cell_shifts(Run& run, const Pairing& pairing, const Pose& pose,
                                   double step_mm, Nodes which) {
  Backend& backend = run.backend();
  const PreparedScan& probe = *pairing.probe;
  const PreparedScan& other = *pairing.other;
  const double pitch = step_mm * pairing.other_per_probe;
  const IndexBox box = pairing.reached_by(std::vector{Candidate{pose, 0}}, 0);
  const Matrix3 axes = other.grid().axes();
  const Eigen::Array3i counts =
      (box.sizes().cwiseProduct(other.grid().spacing_mm()) / (pitch * kCellSteps))
          .array()
          .ceil()
          .max(1)
          .cast<int>();
  const Int3 cells{counts.x(), counts.y(), counts.z()};
  const Int3 size =
      Int3{kCellSteps * cells.x, kCellSteps * cells.y, kCellSteps * cells.z} + kNoShift + kNoShift;
  const Affine other_from_node =
      affine_from(pitch * axes, other.grid().world_from_index * Vector3(box.center())) *
      shift_by((Vector3::Ones() - widen(size)) / 2);
  const Placement placement = pairing.space.place(pose);
  const Affine probe_from_node = shift_by(pairing.space.probe_centre_mm) *
                                 placement.other_from_point.inverse() * other_from_node;

  const WorkingFeatures features = probe_features(run, pairing, step_mm);
  const Buffer<Feature> lattice =
      features_on(backend, other_features(run, pairing, step_mm, pose), other_from_node, size);
  const Buffer<CellScores> out = backend.allocate<CellScores>(cell_count(cells));
  const CellShiftJob job{{lattice.data(), size},
                         features.view(),
                         narrow(features.grid.world_from_index.inverse() * probe_from_node),
                         feature_turn(narrow_linear(placement.turn)),
                         well_inside(probe, probe_from_node, step_mm),
                         well_inside(other, other_from_node, pitch),
                         which == Nodes::some,
                         out.data()};
  backend.map(job);
  const std::vector<CellScores> scores = backend.download(out);
  std::vector<const CellScores*> filled;
  for (const CellScores& cell : scores) {
    if (job.is_enough(cell.nodes)) {
      filled.push_back(&cell);
    }
  }
  std::vector<CellShift> shifts(filled.size());
  const auto find_shift = [&](std::int64_t i) {
    CellShift& shift = shifts[i];
    shift = peak_of(filled[i]->cosines);
    shift.centre_mm = other_from_node * (widen(filled[i]->node_sum) / filled[i]->nodes);
    shift.shift_mm = pitch * axes * shift.shift_mm;
  };
  backend.host().each(std::ssize(shifts), find_shift, 8);
  return shifts;
}

Relief relief_of(std::span<const CellShift> cells) {
  const double count = static_cast<double>(cells.size()) + 3;  // So that a few say little.
  Relief relief;
  for (const CellShift& cell : cells) {
    relief.best += (cell.match - cell.typical) / count;
    relief.still += (cell.still - cell.typical) / count;
  }
  return relief;
}

}  // namespace ninefold
