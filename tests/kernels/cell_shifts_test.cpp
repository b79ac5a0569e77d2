#include "tests/support/reference.h"

namespace ninefold::testing {
namespace {

class CellShifts : public OnBackend {};
INSTANTIATE_TEST_SUITE_P(Kernels, CellShifts, every_backend(), backend_label);

constexpr Int3 kReach{kShiftReach, kShiftReach, kShiftReach};
constexpr Int3 kSides{kShiftSide, kShiftSide, kShiftSide};

/// The cosine at one shift, over these nodes of the lattice.
double cosine(const reference::TensorField& field, const std::vector<Int3>& nodes, Int3 own,
              Int3 shift) {
  Vector3 sums = Vector3::Zero();
  for (const Int3 node : nodes) {
    for (int c = 0; c < kChannels; ++c) {
      const double a = field.voxels[flat_index(node + own, field.size)].v[c];
      const double b = field.voxels[flat_index(node + shift, field.size)].v[c];
      sums += Vector3(a * b, a * a, b * b);
    }
  }
  return sums[0] / std::sqrt(sums[1] * sums[2] + kEnergyFloor);
}

TEST_P(CellShifts, AreCosinesAndPeakWhereTheCellCameFrom) {
  constexpr Int3 kShift{2, -2, 1};
  constexpr Int3 kInside{15, 13, 13};  // The second cell is cut short, and the third left empty.
  const reference::TensorField field({27, 13, 13}, 1);
  const Buffer<const Feature> features = backend().upload(field.voxels);
  const Buffer<CellScores> out = backend().allocate<CellScores>(3);
  for (const bool is_thinned : {false, true}) {
    backend().map(CellShiftJob{.lattice = {features.data(), field.size},
                               .probe = {features.data(), field.size},
                               .probe_from_node = {{}, to_float(kShift)},
                               .turn = feature_turn({}),
                               .in_probe = {field.size, {}, {}, {}},
                               .in_other = {kInside, {}, {}, {}},
                               .is_thinned = is_thinned,
                               .out = out.data()});
    const std::vector<CellScores> cells = backend().download(out);
    EXPECT_EQ(cells[2].nodes, 0);
    for (int cell = 0; cell < 2; ++cell) {
      std::vector<Int3> nodes;
      Vector3 sum = Vector3::Zero();
      for (int i = 0; i < kCellNodes; ++i) {
        const Int3 at = cell_at(i, {kCellSteps, kCellSteps, kCellSteps});
        const Int3 node = kReach + Int3{kCellSteps * cell, 0, 0} + at;
        if ((!is_thinned || (at.x % 2 == at.y % 2 && at.x % 2 == at.z % 2)) &&
            contains(kInside, node) &&
            field.voxels[flat_index(node + kShift, field.size)].v[kEnergy] > kLeastEnergy) {
          nodes.push_back(node);
          sum += widen(node);
        }
      }
      ASSERT_EQ(cells[cell].nodes, std::ssize(nodes));
      EXPECT_EQ(widen(cells[cell].node_sum), sum);
      for (int i = 0; i < kShiftCount; ++i) {
        ASSERT_NEAR(cells[cell].cosines[i],
                    cosine(field, nodes, kShift, cell_at(i, kSides) - kReach), 1e-5);
      }
      EXPECT_EQ(std::ranges::max_element(cells[cell].cosines) - cells[cell].cosines.begin(),
                flat_index(kReach + kShift, kSides));
    }
  }
}

}  // namespace
}  // namespace ninefold::testing
