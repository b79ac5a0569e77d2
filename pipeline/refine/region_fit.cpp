#include "pipeline/refine/region_fit.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeline/refine/refinement.h"
#include "pipeline/score/covariance.h"
#include "transforms/linear_algebra.h"

namespace ninefold {
namespace {

using Vector6 = Eigen::Vector<double, 6>;
using Matrix6 = Eigen::Matrix<double, 6, 6>;

constexpr double kPerfectCorrelation = 1.9;

Pairing part_as_probe(const Answer& whole, const PreparedScan& part) {
  Pairing pairing = whole.pairing.space.probe_is_moving ? swapped(whole.pairing) : whole.pairing;
  pairing.probe = &part;
  pairing.probe_bounds = part.anatomy().bounds;
  pairing.log_size = 0;
  PoseSpace& space = pairing.space;
  space.probe_centre_mm = part.anatomy().centre_mm;
  space.probe_covariance_mm2 = part.anatomy().covariance_mm2;
  space.start.scale.array() *= whole.pose.log_scale.array().exp();
  space.freedom.scale = {};
  space.freedom.shear = false;
  return pairing;
}

/// The best fit of the part near `from`, as the finish would begin on it.
Finalist captured(Run& run, const Pairing& pairing, const Pose& from, double whole_radius_mm,
                  const Schedule& schedule) {
  const OrientationLevel& capture = schedule.region.capture;
  const PatchLevel& plan = schedule.refine.intensity;
  const double coarse_mm = std::min(pairing.radius_mm() / capture.steps_per_radius,
                                    whole_radius_mm / schedule.refine.shortlist.steps_per_radius);
  // Edges reach further than patches, but may also draw a small part onto a neighbour's.
  std::vector<Candidate> tried{{from, 0}};
  climb_level(run, pairing, capture, std::max(coarse_mm, pairing.resolution_mm()), tried);
  tried.push_back({from, 0});
  const double step_mm = std::max(pairing.resolution_mm(),
                                  std::min(whole_radius_mm / plan.steps_per_radius, coarse_mm / 2));
  const auto level =
      std::make_shared<const IntensityLevel>(run.backend(), pairing, tried, step_mm, plan.patches);
  climb(run, pairing.space, level->objective(),
        {schedule.finish.first.rounds, level->step_mm(), plan.tolerance * level->step_mm()}, tried);
  const Pose& pose = tried[tried[0].score > tried[1].score ? 0 : 1].pose;
  return {pairing, pose, level->correlations(std::vector{trial_at(pairing.space, pose)}).front(),
          level};
}

}  // namespace

RegionFit fit_region(Run& run, const Answer& whole, const PreparedScan& part,
                     const Schedule& schedule) {
  run.begin("region");
  const Pairing pairing = part_as_probe(whole, part);
  const PoseSpace& space = pairing.space;
  const Pose from =
      space.confined(space.pose_of(whole.pairing.space.moving_from_fixed(whole.pose)));
  const double radius_mm = whole.pairing.space.probe_is_moving ? whole.pairing.placed_radius_mm()
                                                               : whole.pairing.radius_mm();
  const Finalist start = captured(run, pairing, from, radius_mm, schedule);
  FinishSchedule rigid = schedule.finish;
  rigid.freedom.shear = false;
  rigid.orientation.steps_per_radius =
      std::min(rigid.orientation.steps_per_radius, 2 * schedule.region.capture.steps_per_radius);
  Answer answer = finish(run, start, rigid, [] { return true; });

  // The part's own fit is one measurement, and the whole's another of where the part is likely to
  // be. Unlike contrasts put an edge in different places, which no scatter among the patches shows.
  const RegionSchedule& plan = schedule.region;
  const double match = std::clamp(start.correlation.mean / kPerfectCorrelation, 1e-3, 1.0);
  const double bias_mm = plan.bias_voxels * pairing.resolution_mm() * (1 / match - 1);
  const Matrix6 movement = space.movement(from).topLeftCorner<6, 6>();
  Matrix6 own = pose_covariance(space, *start.level, start.pose).topLeftCorner<6, 6>() +
                std::pow(bias_mm, 2) / 6 * Matrix6(solve(movement, Matrix6::Identity()));
  const double shift_mm =
      std::hypot(plan.likely_shift * radius_mm, whole.uncertainty_mm.value_or(0));
  Vector6 deviations;
  deviations << Vector3::Constant(plan.likely_turn_rad),
      Vector3::Constant(shift_mm / std::sqrt(3.0));
  const Matrix6 likely =
      deviations.cwiseAbs2().cwiseProduct(space.free_steps().diagonal().head<6>()).asDiagonal();
  const Vector6 found = space.step_between(from, answer.pose).head<6>();
  // A loose fit that lies much further off than either allows has found something else.
  constexpr double kLikelySurprise = 9;
  own *=
      std::pow(std::max(found.dot(Vector6(solve(likely + own, found))) / kLikelySurprise, 1.0), 2);
  const Matrix6 gain = solve(likely + own, likely).transpose();
  Step step = Step::Zero();
  step.head<6>() = gain * found;
  const Pose pose = space.moved(from, step);

  const Matrix6 left = likely - gain * likely;
  answer.uncertainty_mm = std::sqrt(std::max(movement.cwiseProduct(left).sum(), 0.0));
  const Pose own_pose = std::exchange(answer.pose, pose);
  return {answer, movement_mm(pairing, from, pose), own_pose,
          start.level->correlations(std::vector{trial_at(space, pose)}).front()};
}

}  // namespace ninefold
