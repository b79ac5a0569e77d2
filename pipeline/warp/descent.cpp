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

Stack descend(Run& run, const WarpLevel& level, const Descent& plan, const Stack& start) {
  constexpr int kStepsPerCurvature = 6;  // It changes little, and costs twice what the pull does.
  constexpr double kLean = 0.3;
  constexpr float kDamping = 0.085F;
  constexpr double kLongestStep = 0.72;
  constexpr float kBarrier = 0.12F;
  Backend& backend = run.backend();
  const Lattice& voxels = level.fixed.lattice;
  const double node_mm = plan.nodes * level.pitch_mm;
  const Lattice nodes = level.task->box.thinned(node_mm);
  const Vector3 reach_mm = Vector3::Constant(plan.reach * node_mm);
  const Regridder gather_pull(voxels, nodes, reach_mm, 3);
  const Regridder gather_both(voxels, nodes, reach_mm, 9);
  Viewer viewer(backend, level, plan.window);
  Stack field = spread(backend, start, nodes);
  Stack curvature;
  double lean = 0;
  for (int step = 0; step < std::lround(plan.steps); ++step) {
    run.check_stop();
    const Windows windows = viewer.look(field);
    lean = step == 0 ? kLean * viewer.agreement(windows).mean : lean;
    const bool with_curvature = step % kStepsPerCurvature == 0;
    const Stack each = Stack::allocate(backend, voxels, with_curvature ? 9 : 3);
    backend.sweep(
        PullJob{.out = each.layers(),
                .with_curvature = with_curvature,
                .windows = windows,
                .fixed = level.fixed.values.data(),
                .slope_scale = narrow_point(level.pitch_mm / 2 * voxels.pitch_mm.cwiseInverse()),
                .lean = static_cast<float>(lean)});
    const Stack pull = (with_curvature ? gather_both : gather_pull)(backend, each.values.data());
    curvature = with_curvature ? pull : curvature;
    const Stack stepped = Stack::allocate(backend, nodes, 3);
    backend.sweep(StepJob{.out = stepped.layers(),
                          .shifts = field.layers(),
                          .pull = pull.layers(),
                          .curvature = curvature.layers(),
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
