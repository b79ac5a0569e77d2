#include "pipeline/search/global_search.h"

#include <algorithm>

#include "transforms/formatted.h"
#include "transforms/narrow.h"
#include "transforms/rotation.h"

namespace ninefold {
namespace {

/// The kernel wants probe-from-other as left diag(dilation) right. With U = D S D^T, that is R U or
/// U R if the probe is the moving scan, and the inverse if not.
RotationNode rotation_node(const PoseSpace& space, const Matrix3& rotation,
                           const Matrix3& reflection, const Matrix3& index_from_probe,
                           const Matrix3& other_from_sample) {
  const bool turns_last = (space.frame.scale_axes == ScaleAxes::fixed) == space.probe_is_moving;
  const Matrix3 turn = space.probe_is_moving ? rotation : rotation.transpose();
  const Matrix3& axes = space.frame.axes;
  const Matrix3 left = turns_last ? turn * axes : axes;
  const Matrix3 right = turns_last ? Matrix3(axes.transpose()) : axes.transpose() * turn;
  const Matrix3 whole =
      space.frame.scale_axes == ScaleAxes::fixed ? rotation * reflection : reflection * rotation;
  return {feature_turn(narrow_linear(space.probe_is_moving ? Matrix3(whole.transpose()) : whole)),
          narrow_linear(index_from_probe * left), narrow_linear(right * other_from_sample)};
}

GridView view_of(const Pairing& pairing, const GridPlan& plan, const Projections& projections,
                 const SearchSchedule& search) {
  GridView view;
  const GridShape& shape = plan.shape;
  view.summary = {.axes = {{"translations", shape.translation_count(), {}},
                           {"dilations", shape.dilations.count, {}},
                           {"rotations", shape.rotations.count, {}}},
                  .samples = std::ssize(plan.samples),
                  .candidates = plan.candidate_count()};
  view.is_partial = plan.part.has_value();
  if (search.keep_landscape) {
    draw_clouds(projections, shape,
                {[&](std::int64_t i) -> Vector3 {
                   return vector_from_rotation(plan.rotations[i]) / kRadiansPerDegree;
                 },
                 [&](std::int64_t i) -> Vector3 {
                   return pairing.space.start.scale.array() * plan.log_scales[i].array().exp();
                 },
                 [&](std::int64_t i) { return plan.pose_at({.translation = i}).position_mm; }},
                view.landscape.emplace());
  }
  if (search.keep_fitness) {
    const bool in_fixed = pairing.space.probe_is_moving;
    view.fitness = {
        .description = formatted("orientation score: the best over all rotations and dilations, "
                                 "at each place in the {} scan for the centre of the {} scan",
                                 in_fixed ? "fixed" : "moving", in_fixed ? "moving" : "fixed"),
        .axes = {{"i", shape.box.x, {}}, {"j", shape.box.y, {}}, {"k", shape.box.z, {}}},
        .values = projections.by_cell,
        .grid = Grid{{shape.box.x, shape.box.y, shape.box.z}, plan.other_from_cell}};
  }
  return view;
}

}  // namespace

CoarseFeatures coarse_features(Run& run, const Pairing& pairing, double step_mm,
                               const std::optional<IndexBox>& part_of_other) {
  const auto of = [&](const PreparedScan& scan, const std::optional<IndexBox>& part, double step) {
    return run.features()(scan, around(scan, part.value_or(scan.anatomy().bounds), 1.5 * step),
                          step, Detail::fine);
  };
  CoarseFeatures both{step_mm, {}, {}};
  run.backend().overlap(
      [&] { both.probe = of(*pairing.probe, std::nullopt, step_mm); },
      [&] { both.other = of(*pairing.other, part_of_other, step_mm * pairing.other_per_probe); });
  return both;
}

ProductScorer::ProductScorer(Backend& backend, const Pairing& pairing, const GridPlan& plan,
                             const CoarseFeatures& features)
    : backend_(&backend), plan_(&plan), features_(&features) {
  const PoseSpace& space = pairing.space;
  const Affine index_from_probe = features.probe.grid.world_from_index.inverse();
  probe_centre_ = narrow_point(index_from_probe * space.probe_centre_mm);
  const Matrix3 reflection = space.reflection();
  std::vector<RotationNode> rotations(plan.rotations.size());
  const auto make_node = [&](std::int64_t i) {
    rotations[i] = rotation_node(space, plan.rotations[i], reflection, index_from_probe.linear(),
                                 plan.other_from_cell.linear());
  };
  backend.host().each(std::ssize(rotations), make_node, 128);
  std::vector<Float3> dilations;
  for (const Vector3& log_scale : plan.log_scales) {
    const Vector3 scale = space.start.scale.array() * log_scale.array().exp();
    dilations.push_back(narrow_point(space.probe_is_moving ? scale : scale.cwiseInverse()));
  }
  samples_.resize(plan.samples.size());
  std::ranges::transform(plan.samples, samples_.begin(), [](Int3 cell) { return to_float(cell); });
  rotations_ = backend.upload(std::move(rotations));
  dilations_ = backend.upload(std::move(dilations));
}

void ProductScorer::operator()(const Tile& tile, float* fitness, const Tick& tick) const {
  const Int3 margin{plan_->sample_reach, plan_->sample_reach, plan_->sample_reach};
  const Int3 size = tile.size + margin + margin;
  const Buffer<Feature> lattice =
      features_on(*backend_, features_->other, plan_->other_from_cell, size, tile.origin - margin);
  const auto offsets = [&](const std::vector<Int3>& list, Int3 shift) {
    std::vector<std::int64_t> result(list.size());
    std::ranges::transform(list, result.begin(),
                           [&](Int3 cell) { return flat_index(cell + shift, size); });
    return result;
  };
  const std::vector<std::int64_t> samples = offsets(plan_->samples, margin);
  const Buffer<const std::int64_t> columns = backend_->upload(offsets(tile.columns, {}));
  backend_->score_grid(
      ProductJob{.probe = features_->probe.view(),
                 .probe_centre = probe_centre_,
                 .rotations = rotations_.data(),
                 .rotation_count = rotations_.size,
                 .dilations = dilations_.data(),
                 .dilation_count = dilations_.size,
                 .samples = samples_,
                 .sample_offsets = samples,
                 .lattice = lattice.data(),
                 .column_offsets = columns.data(),
                 .column_count = columns.size,
                 .fitness = fitness,
                 .has_half_turns = plan_->has_half_turns,
                 .lattice_from_other = narrow_linear(
                     plan_->other_from_cell.linear().colwise().normalized().transpose())},
      tick);
}

GridPeaks search_grid(Run& run, const Pairing& pairing, const GridPlan& plan,
                      const CoarseFeatures& features, const SearchSchedule& schedule) {
  Backend& backend = run.backend();
  // The more places there are for a small probe, the more false peaks outrank the true one. So very
  // many mostly come of a wrong voxel size, where no number of peaks would help.
  const double places = static_cast<double>(plan.shape.translation_count()) /
                        std::pow(pairing.radius_mm() / plan.step_mm, 3);
  const double most = plan.part || places > 2500 ? 1 : 4;
  const int count = static_cast<int>(schedule.density.peaks * std::clamp(places / 30, 1.0, most));
  const PoseSpace& space = pairing.space;
  PeakSearch search{
      .floor = 0,
      .room = count *
              (space.freedom.max_translation_mm || space.freedom.locks_translations() ? 64L : 4L),
      .memory_budget = backend.memory_budget(),
      .extra_bytes_per_column = kProductBytesPerSample * std::ssize(plan.samples),
      .score = ProductScorer(backend, pairing, plan, features),
      .inspect = {}};
  Projections projections;
  if (schedule.keep_landscape || schedule.keep_fitness) {
    search.inspect = projecting(backend, plan.shape, projections);
  }
  constexpr double kDistinct = 0.35;  // Of the radius: peaks any closer climb to the same pose.
  const double pitch_mm = plan.step_mm * pairing.other_per_probe;
  std::vector<Candidate> candidates;
  for (const Peak& peak : search_peaks(backend, plan.shape, search, run.ticker())) {
    const Pose pose = plan.pose_at(peak.node);
    const Pose allowed = space.confined(pose);
    if ((allowed.position_mm - pose.position_mm).norm() <= 1.5 * pitch_mm) {
      candidates.push_back({allowed, peak.score});
    }
  }
  return {best_distinct(space, candidates, kDistinct * pairing.placed_radius_mm(), count),
          view_of(pairing, plan, projections, schedule)};
}

}  // namespace ninefold
