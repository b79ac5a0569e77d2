#include "pipeline/search/landscape.h"

#include "transforms/rotation.h"

namespace ninefold {
namespace {

Landscape::Mark mark_of(const PoseSpace& space, const Affine& moving_from_fixed) {
  const Parameters parameters = decompose(moving_from_fixed, space.frame);
  return {vector_from_rotation(rotation_from_euler(parameters.rotation_deg)) / kRadiansPerDegree,
          space.pose_of(moving_from_fixed).position_mm, parameters.scale};
}

}  // namespace

Landscape marked(Landscape landscape, const Pairing& view, const Pairing& pairing,
                 const IntensityLevel& level, const Result& result) {
  landscape.marks = {mark_of(view.space, result.moving_from_fixed)};
  for (const Rival& rival : result.rivals) {
    landscape.marks.push_back(mark_of(view.space, rival.moving_from_fixed));
  }

  // Each reach moves the anatomy by about a fifth of its radius.
  constexpr int kHalf = 10;
  const PoseSpace& space = pairing.space;
  const std::array reaches{
      15.0, 0.2 * (space.probe_is_moving ? pairing.radius_mm() : pairing.placed_radius_mm()), 0.2};
  const std::array members{&Parameters::rotation_deg, &Parameters::translation_mm,
                           &Parameters::scale};
  std::vector<Trial> trials;
  for (int axis = 0; axis < 9; ++axis) {
    for (int i = -kHalf; i <= kHalf; ++i) {
      Parameters moved = result.parameters;
      double& value = (moved.*members[axis / 3])[axis % 3];
      const double offset = reaches[axis / 3] * (axis < 6 ? 1 : std::abs(value)) * i / kHalf;
      value += offset;
      landscape.profiles[axis].offsets.push_back(offset);
      trials.push_back(trial_at(space, space.pose_of(compose(moved, space.frame))));
    }
  }
  const std::vector<Correlation> scores = level.correlations(trials);
  for (std::size_t i = 0; i < scores.size(); ++i) {
    landscape.profiles[i / (2 * kHalf + 1)].scores.push_back(scores[i].mean);
  }
  return landscape;
}

}  // namespace ninefold
