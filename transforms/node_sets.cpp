#include "transforms/node_sets.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ninefold {

Neighbours box_neighbours(Int3 count) {
  constexpr std::array<Int3, 6> kSteps{
      {{-1, 0, 0}, {1, 0, 0}, {0, -1, 0}, {0, 1, 0}, {0, 0, -1}, {0, 0, 1}}};
  Neighbours result{.count = cell_count(count), .width = kSteps.size(), .table = {}};
  result.table.reserve(result.count * result.width);
  for (std::int64_t node = 0; node < result.count; ++node) {
    for (const Int3 step : kSteps) {
      const Int3 next = cell_at(node, count) + step;
      result.table.push_back(
          contains(count, next) ? static_cast<std::int32_t>(flat_index(next, count)) : -1);
    }
  }
  return result;
}

std::vector<Eigen::Quaterniond> hopf_rotations(int directions, int twists) {
  using std::numbers::pi;
  constexpr double kGoldenAngle = 2 * pi / (std::numbers::phi * std::numbers::phi);
  std::vector<Eigen::Quaterniond> result;
  for (int i = 0; i < directions; ++i) {  // A Fibonacci spiral over the sphere.
    const Eigen::Quaterniond direction =
        Eigen::AngleAxisd(kGoldenAngle * i, Vector3::UnitZ()) *
        Eigen::AngleAxisd(std::acos(1 - (2.0 * i + 1) / directions), Vector3::UnitY());
    for (int j = 0; j < twists; ++j) {
      result.emplace_back(direction * Eigen::AngleAxisd(2 * pi * j / twists, Vector3::UnitZ()));
    }
  }
  const Eigen::Quaterniond undo = result.front().conjugate();
  for (Eigen::Quaterniond& rotation : result) {
    rotation = undo * rotation;
  }
  return result;
}

Neighbours rotation_neighbours(std::span<const Eigen::Quaterniond> rotations, double reach_rad) {
  const double least_cosine = std::cos(reach_rad / 2);
  const int count = static_cast<int>(rotations.size());
  std::vector<std::vector<std::int32_t>> lists(count);
  for (int a = 0; a < count; ++a) {
    for (int b = 0; b < a; ++b) {
      if (std::abs(rotations[a].dot(rotations[b])) > least_cosine) {
        lists[a].push_back(b);
        lists[b].push_back(a);
      }
    }
  }
  Neighbours result{.count = count, .width = 0, .table = {}};
  for (const auto& list : lists) {
    result.width = std::max(result.width, static_cast<int>(list.size()));
  }
  for (auto& list : lists) {
    list.resize(result.width, -1);
    result.table.insert(result.table.end(), list.begin(), list.end());
  }
  return result;
}

}  // namespace ninefold
