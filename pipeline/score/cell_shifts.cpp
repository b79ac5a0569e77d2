#include "pipeline/score/cell_shifts.h"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/score/orientation_score.h"
#include "transforms/narrow.h"

namespace ninefold {
namespace {

constexpr Int3 kShifts{kShiftSide, kShiftSide, kShiftSide};
constexpr Int3 kNoShift{kShiftReach, kShiftReach, kShiftReach};

/// A plain edge fits as well anywhere along itself, and a slight cost a square step keeps it put.
constexpr double kShiftCost = 0.015;

/// The best shift in steps, refined by the quadric through its neighbours.
CellShift peak_of(std::span<const float> cosines) {
  const auto at = [&](Int3 node) {
    return cosines[flat_index(node, kShifts)] - kShiftCost * widen(node - kNoShift).squaredNorm();
  };
  Int3 best = kNoShift;
  for (int i = 0; i < kShiftCount; ++i) {
    best = at(cell_at(i, kShifts)) > at(best) ? cell_at(i, kShifts) : best;
  }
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
  const Eigen::SelfAdjointEigenSolver<Matrix3> solver(bend);
  const Matrix3& axes = solver.eigenvectors();
  const Vector3 bends = solver.eigenvalues().cwiseMax(2 * kShiftCost);
  const Vector3 peak = widen(middle) + axes * (axes.transpose() * slope).cwiseQuotient(bends);
  return {.shift_mm = widen(best - kNoShift) + (peak - widen(best)).cwiseMax(-0.6).cwiseMin(0.6),
          .match = cosines[flat_index(best, kShifts)],
          .typical = std::reduce(cosines.begin(), cosines.end(), 0.0) / kShiftCount,
          .still = cosines[flat_index(kNoShift, kShifts)],
          .curvature = axes * bends.asDiagonal() * axes.transpose()};
}

/// Features fade within a step of where a scan ends.
bool is_well_inside(const PreparedScan& scan, const MaskView& mask, Float3 index, Float3 margin) {
  const Int3 size = narrow(scan.grid().size);
  return covers(size, index - margin) && covers(size, index + margin) && admits(mask, index);
}

}  // namespace

std::vector<CellShift> cell_shifts(Run& run, const Pairing& pairing, const Pose& pose,
                                   double step_mm, int edge) {
  constexpr float kLeastEnergy = 0.01F;
  Backend& backend = run.backend();
  const PreparedScan& probe = *pairing.probe;
  const PreparedScan& other = *pairing.other;
  const double pitch = step_mm * pairing.other_per_probe;
  const IndexBox box = pairing.reached_by(std::vector{Candidate{pose, 0}}, 0);
  const Matrix3 axes = other.grid().axes();
  const Eigen::Array3i counts =
      (box.sizes().cwiseProduct(other.grid().spacing_mm()) / (pitch * edge))
          .array()
          .ceil()
          .max(1)
          .cast<int>();
  const Int3 cells{counts.x(), counts.y(), counts.z()};
  const Int3 size = Int3{edge * cells.x, edge * cells.y, edge * cells.z} + kNoShift + kNoShift;
  const Affine other_from_node =
      affine_from(pitch * axes, other.grid().world_from_index * Vector3(box.center())) *
      shift_by((Vector3::Ones() - widen(size)) / 2);
  const Placement placement = pairing.space.place(pose);
  const Affine probe_from_node = shift_by(pairing.space.probe_centre_mm) *
                                 placement.other_from_point.inverse() * other_from_node;

  std::vector<Float3> all(cell_count(size));
  for (std::int64_t i = 0; i < std::ssize(all); ++i) {
    all[i] = to_float(cell_at(i, size));
  }
  const std::vector<Feature> seen = backend.download(
      features_at(backend, probe_features(run, pairing, step_mm), probe_from_node, all));
  const Buffer<Feature> lattice = features_at(backend, other_features(run, pairing, step_mm, pose),
                                              other_from_node, std::move(all));

  const auto holder = [](const PreparedScan& scan, const Affine& world_from_node, double step) {
    const Vector3 margin = (step * scan.grid().spacing_mm().cwiseInverse())
                               .cwiseMin(0.25 * widen(narrow(scan.grid().size)));
    return [&scan, mask = scan.host_mask_on(scan.grid()), margin = narrow_point(margin),
            map = narrow(scan.grid().world_from_index.inverse() * world_from_node)](Int3 node) {
      return is_well_inside(scan, mask, map * to_float(node), margin);
    };
  };
  const auto in_probe = holder(probe, probe_from_node, step_mm);
  const auto in_other = holder(other, other_from_node, pitch);
  const FeatureTurn turn = feature_turn(narrow_linear(placement.turn));
  std::vector<Feature> own;
  std::vector<int> nodes;
  std::vector<int> firsts{0};
  std::vector<Vector3> centres;
  for (std::int64_t cell = 0; cell < cell_count(cells); ++cell) {
    const Int3 at = cell_at(cell, cells);
    Vector3 sum = Vector3::Zero();
    for (int i = 0; i < edge * edge * edge; ++i) {
      const Int3 node =
          Int3{edge * at.x, edge * at.y, edge * at.z} + kNoShift + cell_at(i, {edge, edge, edge});
      const auto index = static_cast<int>(flat_index(node, size));
      if (seen[index].v[kEnergy] > kLeastEnergy && in_probe(node) && in_other(node)) {
        own.push_back(feature_of(turned(turn, seen[index].v)));
        nodes.push_back(index);
        sum += widen(node);
      }
    }
    if (const int count = static_cast<int>(nodes.size()) - firsts.back();
        4 * count >= edge * edge * edge) {
      firsts.push_back(static_cast<int>(nodes.size()));
      centres.emplace_back(other_from_node * Vector3(sum / count));
    }
    own.resize(firsts.back());
    nodes.resize(firsts.back());
  }
  if (centres.empty()) {
    return {};
  }

  const Buffer<float> out = backend.allocate<float>(std::ssize(centres) * kShiftCount);
  const Buffer<const Feature> shared_own = backend.upload(std::move(own));
  const Buffer<const int> shared_nodes = backend.upload(std::move(nodes));
  const Buffer<const int> shared_firsts = backend.upload(std::move(firsts));
  backend.map(CellShiftJob{{lattice.data(), size},
                           shared_own.data(),
                           shared_nodes.data(),
                           shared_firsts.data(),
                           out.size,
                           out.data()});
  const std::vector<float> cosines = backend.download(out);
  std::vector<CellShift> shifts;
  for (const Vector3& centre : centres) {
    CellShift shift = peak_of(std::span(cosines).subspan(shifts.size() * kShiftCount, kShiftCount));
    shift.centre_mm = centre;
    shift.shift_mm = pitch * axes * shift.shift_mm;
    shift.curvature = axes * shift.curvature * axes.transpose() / (pitch * pitch);
    shifts.push_back(shift);
  }
  return shifts;
}

}  // namespace ninefold
