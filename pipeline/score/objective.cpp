#include "pipeline/score/objective.h"

#include <algorithm>

namespace ninefold {

std::vector<Candidate> best_distinct(const PoseSpace& space,
                                     const std::vector<Candidate>& candidates, double distance_mm,
                                     int count, const std::function<double(const Pose&)>& favour) {
  std::vector<std::pair<double, const Candidate*>> order;
  order.reserve(candidates.size());
  for (const Candidate& each : candidates) {
    order.emplace_back(-each.score * (favour ? favour(each.pose) : 1), &each);
  }
  std::ranges::sort(order);
  std::vector<Candidate> kept;
  std::vector<Affine> placed;
  for (const auto& entry : order) {
    const Candidate& candidate = *entry.second;
    if (std::ssize(kept) == count) {
      break;
    }
    const Affine place = space.place(candidate.pose).other_from_point;
    if (std::ranges::none_of(placed, [&](const Affine& better) {
          return (place.translation() - better.translation()).squaredNorm() <
                     distance_mm * distance_mm &&
                 rms_distance(place, better, Vector3::Zero(), space.probe_covariance_mm2) <
                     distance_mm;
        })) {
      kept.push_back(candidate);
      placed.push_back(place);
    }
  }
  return kept;
}

Trial trial_at(const PoseSpace& space, const Pose& pose) {
  const Placement placement = space.place(pose);
  return {placement, placement.other_from_point};
}

}  // namespace ninefold
