#include "pipeline/refine/side_search.h"

#include <algorithm>

#include "pipeline/refine/refinement.h"
#include "transforms/linear_algebra.h"
#include "transforms/narrow.h"

namespace ninefold {
namespace {

Pairing without_limits(Pairing pairing) {
  Freedom& freedom = pairing.space.freedom;
  freedom.max_rotation_rad.reset();
  freedom.max_translation_mm.reset();
  freedom.locked_angle = freedom.locked_translation = {};
  return pairing;
}

Ranking ranked(Run& run, const Pairing& pairing, std::vector<Candidate> candidates,
               const RefineSchedule& refine) {
  const Shortlist shortlist{pairing, refine_finalists(run, pairing, std::move(candidates), refine)};
  return rank(run, {&shortlist, 1}, refine);
}

/// The best few reflections. As in the search itself, the scans are whole.
Candidates reflections(Run& run, const Pairing& whole, const SideSearch& schedule) {
  const Pairing pairing = mirrored(without_limits(whole));
  const Candidates found = search(run, pairing, schedule.search);
  return {refine_peaks(run, pairing, found, schedule.refine), found.features, {}};
}

}  // namespace

MirrorSearch::MirrorSearch(Run& run, const Pairing& likely, const SideSearch& schedule,
                           bool is_likely)
    : likely_(likely),
      schedule_(&schedule),
      found_(run.aside([this](Run& side) { return reflections(side, likely_, *schedule_); },
                       is_likely)) {}

std::optional<double> MirrorSearch::score(Run& run, const Finalist& leader) const {
  const SideSearch& schedule = *schedule_;
  const PoseSpace& space = leader.pairing.space;
  const Pairing pairing = mirrored(without_limits(leader.pairing));
  Pairing whole = leader.pairing.with_scans(likely_.fixed(), likely_.moving());
  whole.is_interior = false;
  Candidates found = whole.log_size == likely_.log_size && whole.mirrored == likely_.mirrored
                         ? found_.get()
                         : reflections(run, whole, schedule);
  if (found.poses.empty()) {
    return std::nullopt;
  }
  // A mirror image fits best with its plane of symmetry in place, and that is a principal plane.
  Candidates flips{{}, found.features, {}};
  const Affine answer = leader.moving_from_fixed();
  const Matrix3 normals = Spectrum<3>(space.probe_covariance_mm2).axes;
  for (const auto& normal : normals.colwise()) {
    const Affine flip = affine_from(Matrix3::Identity() - 2 * normal * normal.transpose(),
                                    2 * normal.dot(space.probe_centre_mm) * normal);
    Pose pose = pairing.space.pose_of(space.probe_is_moving ? flip * answer : answer * flip);
    pose.shear.setZero();
    flips.poses.push_back({pairing.space.confined(pose), 0});
  }
  std::vector<Candidate> all = std::move(found.poses);
  all.push_back(refine_peaks(run, pairing, std::move(flips), schedule.refine).front());
  // A lock must not hold back the leader alone.
  const double own =
      space.freedom.locks_angles() || space.freedom.locks_translations()
          ? ranked(run, without_limits(leader.pairing), {{leader.pose, 0}}, schedule.refine)[0]
                .merit
          : leader.merit;
  return ranked(run, pairing, std::move(all), schedule.refine)[0].merit / own;
}

double outside_score(Run& run, const Finalist& leader, const SideSearch& schedule) {
  const Pairing pairing = without_limits(leader.pairing);
  const Ranking all =
      ranked(run, pairing,
             refine_peaks(run, pairing, search(run, pairing, schedule.search), schedule.refine),
             schedule.refine);
  const auto other = std::ranges::find_if(all, [&](const auto& one) { return !leader.is_at(one); });
  // With nothing to compare, nothing is shown.
  return other == all.end() ? HUGE_VAL : other->score / leader.score;
}

}  // namespace ninefold
