#include "pipeline/warp/descent.h"

#include <cmath>

namespace ninefold {

Descent between(const Descent& a, const Descent& b, double share) {
  const auto each = [&](double Descent::* number) {
    return std::lerp(a.*number, b.*number, share);
  };
  return {each(&Descent::steps),      a.nodes * std::pow(b.nodes / a.nodes, share),
          each(&Descent::reach),      each(&Descent::window),
          each(&Descent::anisotropy), each(&Descent::gain),
          each(&Descent::relaxation)};
}

Stack descend(Run& run, const WarpLevel& level, const Descent& plan, const Stack& start,
              double wariness) {
  constexpr int kStepsPerCurvature = 6;  // It changes little, and costs twice what the pull does.
  constexpr double kLean = 0.3;
  constexpr float kDamping = 0.085F;
  constexpr double kLongestStep = 0.72;
  constexpr float kBarrier = 0.12F;
  Backend& backend = run.backend();
  const Lattice& voxels = level.fixed.lattice;
  const double node_mm = plan.nodes * level.pitch_mm;
  const Lattice nodes = level.task->box.thinned(node_mm);
  const Regridder gather(voxels, nodes, Vector3::Constant(plan.reach * node_mm), 3);
  Viewer viewer(backend, level, plan.window);
  Stack field = spread(backend, start, nodes);
  std::array<Stack, 3> parts;
  Agreement usual;
  for (int step = 0; step < std::lround(plan.steps); ++step) {
    run.check_stop();
    const Windows windows = viewer.look(field);
    if (step == 0) {
      usual = viewer.agreement(windows);
    }
    for (int part = 0; part < (step % kStepsPerCurvature == 0 ? 3 : 1); ++part) {
      const Stack each = Stack::allocate(backend, voxels, 3);
      backend.sweep(
          PullJob{.out = each.layers(),
                  .part = static_cast<PullJob::Part>(part),
                  .windows = windows,
                  .fixed = level.fixed.values.data(),
                  .slope_scale = narrow_point(level.pitch_mm / 2 * voxels.pitch_mm.cwiseInverse()),
                  .lean = static_cast<float>(kLean * usual.mean),
                  .wariness = static_cast<float>(wariness),
                  .strength = static_cast<float>(usual.strength)});
      parts[part] = gather(backend, each.values.data());
    }
    const Stack stepped = Stack::allocate(backend, nodes, 3);
    backend.sweep(StepJob{.out = stepped.layers(),
                          .shifts = field.layers(),
                          .parts = {parts[0].layers(), parts[1].layers(), parts[2].layers()},
                          .nodes_per_mm = nodes.nodes_per_mm(),
                          .anisotropy = static_cast<float>(plan.anisotropy),
                          .damping = kDamping,
                          .gain_mm = static_cast<float>(plan.gain * level.pitch_mm),
                          .longest_mm = static_cast<float>(kLongestStep * level.pitch_mm),
                          .along = narrow_point(level.task->along)});
    field = Stack::allocate(backend, nodes, 3);
    backend.sweep(RelaxJob{field.layers(), stepped.layers(), nodes.nodes_per_mm(),
                           static_cast<float>(plan.relaxation), kBarrier});
  }
  return field;
}

}  // namespace ninefold
