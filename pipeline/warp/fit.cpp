#include "pipeline/warp/fit.h"

#include <algorithm>
#include <cmath>

#include "pipeline/warp/descent.h"

namespace ninefold {
namespace {

// The numbers were chosen together, on the pairs of docs/performance.md, for overlap and landmarks
// against roughness and time. Pitches are in that of the shaping level.
constexpr double kCoarsePitch = 2.3;
constexpr double kMiddlePitch = 1.74;
// A stiff field has evidence from many directions at each node, and can trust its curvature.
constexpr Descent kStiffCoarse{6, 3.7, 0.89, 0.99, 0.96, 2.2, 0.2};
constexpr Descent kStiffMiddle{7, 3.3, 0.89, 0.99, 0.96, 2.2, 0.2};
constexpr Descent kStiffFinish{8, 6.1, 0.5, 1.66, 0.97, 2.2, 0};
constexpr Descent kSoftMiddle{18, 2, 0.66, 0.99, 0.19, 2.6, 0.52};
constexpr Descent kSoftFinish{6, 1.76, 0.49, 0.96, 0.17, 2.1, 0.19};
constexpr double kStiffest = kStiffFinish.nodes / kSoftFinish.nodes;

/// The gains in agreement at which a change begins to be believed, and is believed in full.
using Ramp = std::array<double, 2>;
constexpr Ramp kSoftOverall{0.026, 0.051};  // As a share of what is explained.
// The rest are shares of what was not, in one neighbourhood.
constexpr Ramp kSoftHere{-0.03, 0.19};
constexpr Ramp kWarpHere{0.04, 0.1};
constexpr Ramp kDetailHere{0.1, 0.2};

double finest_pitch_mm(const WarpTask& task) {
  return std::max(task.fixed->voxel_mm(), task.moving->voxel_mm() / task.moving_per_fixed());
}

/// Each node takes the cells' shifts, by how near and how sure they are.
Stack start_from(Backend& backend, const WarpTask& task, std::span<const LocalShift> cells) {
  constexpr double kSigma = 0.55;  // In radii.
  constexpr double kDoubt = 0.05;  // The weight of no shift.
  constexpr double kGain = 1.2;    // Makes up for some of what the blend flattens.
  const Lattice nodes = task.box.thinned(task.radius_mm / 3);
  const Affine world_from_node = nodes.placed(task.fixed->grid()).world_from_index;
  const Matrix3 allowed =
      task.along.isZero() ? Matrix3::Identity() : Matrix3(task.along * task.along.transpose());
  const Matrix3 shift_from_world = allowed * world_from_shift(task.fixed->grid()).inverse();
  std::vector<float> shifts(3 * cell_count(nodes.size));
  const auto blend_cells = [&](std::int64_t i) {
    const Vector3 at = world_from_node * widen(cell_at(i, nodes.size));
    Vector3 sum = Vector3::Zero();
    double total = kDoubt;
    for (const LocalShift& cell : cells) {
      const double apart = (cell.centre_mm - at).norm() / (kSigma * task.radius_mm);
      const double weight = cell.weight * std::exp(-apart * apart / 2);
      sum += weight * cell.shift_mm;
      total += weight;
    }
    Layers{shifts.data(), nodes.size}.set(i, narrow_point(shift_from_world * sum * kGain / total));
  };
  backend.host().each(cell_count(nodes.size), blend_cells, 64);
  return Stack::upload(backend, nodes, std::move(shifts));
}

template <class Gain>
auto believed(const Gain& gain, const Ramp& ramp) {
  return ((gain - ramp[0]) / (ramp[1] - ramp[0])).max(0).min(1);
}

/// In each neighbourhood, the share of what was unexplained that a change explains. Where there is
/// little to compare, the rest of the scan speaks for it.
Eigen::ArrayXf gains(const Agreement& before, const Agreement& after) {
  static constexpr float kLittle = 0.05F;
  const auto explained = [](const Agreement& one) -> Eigen::ArrayXf {
    return (one.squared + kLittle * static_cast<float>(one.mean_squared)) / (one.detail + kLittle);
  };
  return (explained(after) - explained(before)) / (1.001F - explained(before));
}

/// On the nodes of `to`.
Stack mixed(Backend& backend, const Stack& from, const Stack& to, const Lattice& places,
            const Eigen::ArrayXf& shares) {
  const Stack own = Stack::upload(backend, places, {shares.begin(), shares.end()});
  const Stack out = Stack::allocate(backend, to.lattice, 3);
  const Regridder smooth(places, to.lattice, 0.6 * places.pitch_mm, 1);
  backend.sweep(MixJob{out.layers(), spread(backend, from, to.lattice).layers(), to.layers(),
                       smooth(backend, own.values.data()).values.data()});
  return out;
}

Descent stiffened(Descent plan, double factor) {
  plan.nodes *= factor;
  return plan;
}

/// The last descent for a stiffness. Its nodes lie apart in proportion.
Descent finish_for(double stiffness) {
  Descent plan = between(kSoftFinish, kStiffFinish,
                         std::clamp(std::log(stiffness) / std::log(kStiffest), 0.0, 1.0));
  plan.nodes = stiffness * kSoftFinish.nodes;
  return plan;
}

/// A stiff and a soft field are fitted to coarse copies of the scans. The finer detail, which
/// neither has seen, then says how far to believe each, and where.
Fitted judged_finish(Run& run, const WarpLevel& level, const Stack& stiff, const Stack& soft) {
  Backend& backend = run.backend();
  const Stack none = no_shifts(backend, level.task->box);
  Viewer judge(backend, level, kSoftFinish.window);
  const Agreement unwarped = judge.agreement(none);
  const Agreement by_stiff = judge.agreement(stiff);
  const Agreement by_soft = judge.agreement(soft);
  const Lattice& places = by_soft.lattice;
  const double overall = 1 - by_stiff.mean_squared / std::max(by_soft.mean_squared, 1e-9);
  const double softness = believed(Eigen::Array<double, 1, 1>(overall), kSoftOverall)[0];
  const double stiffness = std::pow(kStiffest, 1 - softness);

  // A warp that helps much in general is needed wherever it shifts anything.
  const double general =
      2 * (by_stiff.mean_squared - unwarped.mean_squared) / (1.001 - unwarped.mean_squared);
  const Eigen::ArrayXf warped =
      believed(gains(unwarped, by_stiff).max(general), kWarpHere).max(softness);
  Stack field = none;
  if (warped.maxCoeff() > 0) {
    field = mixed(backend, stiff, soft, places,
                  softness * believed(gains(by_stiff, by_soft), kSoftHere));
    field = descend(run, level, finish_for(stiffness), field);
    field = warped.minCoeff() < 1 ? mixed(backend, none, field, places, warped) : field;
  }
  if (softness < 1) {  // A part may have grown or shrunk in a body that otherwise only bends.
    const Eigen::ArrayXf detailed = believed(gains(judge.agreement(field), by_soft), kDetailHere);
    if (detailed.maxCoeff() > 0) {
      field = mixed(backend, field, descend(run, level, kSoftFinish, soft), places, detailed);
    }
  }
  return {field, stiffness, level.pitch_mm};
}

}  // namespace

double shaping_pitch_mm(const WarpTask& task) {
  constexpr double kStepsPerRadius = 42;
  constexpr double kWorthALevel = 1.3;
  const double finest_mm = finest_pitch_mm(task);
  const double wanted_mm = task.radius_mm / kStepsPerRadius;
  return wanted_mm > kWorthALevel * finest_mm ? wanted_mm : finest_mm;
}

Fitted fit_field(Run& run, const WarpTask& task, std::span<const LocalShift> cells,
                 std::optional<double> stiffness) {
  Backend& backend = run.backend();
  const double pitch_mm = shaping_pitch_mm(task);
  const double given = stiffness.value_or(1);
  const double stiffer = std::max(given / kStiffest, 1.0);
  Stack stiff = descend(run, {backend, task, kCoarsePitch * pitch_mm},
                        stiffened(kStiffCoarse, stiffer), start_from(backend, task, cells));
  const WarpLevel middle(backend, task, kMiddlePitch * pitch_mm);
  stiff = descend(run, middle, stiffened(kStiffMiddle, stiffer), stiff);
  run.tick(0.2);
  const Stack soft =
      given < kStiffest ? descend(run, middle, stiffened(kSoftMiddle, given), stiff) : stiff;
  run.tick(0.4);
  const WarpLevel shaping(backend, task, pitch_mm);
  return stiffness ? Fitted{descend(run, shaping, finish_for(given), soft), given, pitch_mm}
                   : judged_finish(run, shaping, stiff, soft);
}

}  // namespace ninefold
