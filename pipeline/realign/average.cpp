#include "pipeline/realign/average.h"

#include <algorithm>

#include "transforms/narrow.h"

namespace ninefold::series {
namespace {

Buffer<SlopedVoxel> with_slopes(Backend& backend, const PreparedFrame::Level& level) {
  const Volume& volume = level.volume;
  Buffer<SlopedVoxel> sloped = backend.allocate<SlopedVoxel>(cell_count(volume.size));
  backend.map(SlopesJob{volume.voxels.data(), volume.size, level.window, sloped.data()});
  return sloped;
}

Affine3f between_indices(const Grid& to, const Affine& in_world, const Grid& from) {
  return narrow(Affine(to.world_from_index.inverse() * in_world * from.world_from_index));
}

/// On the frames' own grid, a small shift would meet every voxel at one phase, and the
/// interpolation's errors would add up to a shift of their own.
Grid out_of_step(const Grid& grid) {
  constexpr double kFiner = 1.2;
  Grid finer = grid;
  for (int axis = 0; axis < 3; ++axis) {
    const auto gaps = static_cast<double>(grid.size[axis] - 1);
    finer.size[axis] = static_cast<std::int64_t>(std::ceil(kFiner * gaps)) + 1;
    finer.world_from_index.linear().col(axis) *= gaps / static_cast<double>(finer.size[axis] - 1);
  }
  return finer;
}

/// Linear, between two grids whose outermost centres coincide.
VolumeTaps taps_between(const Grid& from, const Grid& to) {
  VolumeTaps taps;
  for (int axis = 0; axis < 3; ++axis) {
    const auto count = static_cast<int>(from.size[axis]);
    const auto kept = static_cast<int>(to.size[axis]);
    taps[axis] = gaussian_taps(count, {0, (count - 1.0) / (kept - 1), kept}, 0, Border::replicate);
  }
  return taps;
}

Volume mean_of(Backend& backend, const Grid& grid, const Grid& frames,
               std::span<const Average::Member> members) {
  const Buffer<float> mean = backend.allocate<float>(grid.voxel_count());
  const Buffer<float> weights = backend.allocate<float>(grid.voxel_count());
  for (const Average::Member& member : members) {
    const Buffer<SlopedVoxel> sloped = with_slopes(backend, member.frame->levels.front());
    backend.map(
        AverageJob{.frame = {sloped.data(), narrow(frames.size)},
                   .frame_from_mean = between_indices(frames, member.frame_from_average, grid),
                   .is_first = &member == members.data(),
                   .size = narrow(grid.size),
                   .mean = mean.data(),
                   .weights = weights.data()});
  }
  return {{mean.memory, mean.size}, narrow(grid.size)};
}

/// Of the frames' range, on the blurriest copy: low enough to keep the rim of the anatomy.
float least_foreground_of(Backend& backend, const Ladder& ladder, const Volume& blurriest) {
  constexpr float kAny = 0.05F;
  constexpr float kBright = 0.12F;
  constexpr float kOfPeak = 0.2F;  // The blur dims something thin.
  return ladder.skips_dim_tissue
             ? std::clamp(kOfPeak * std::ranges::max(backend.download(blurriest.voxels)), kAny,
                          kBright)
             : kAny;
}

}  // namespace

Average::Average(Backend& backend, const Ladder& ladder, std::span<const Member> members,
                 int lattices)
    : ladder_(&ladder), lattices_(lattices) {
  for (const Ladder::Level& level : ladder.levels) {
    grids_.push_back(level.grid);
  }
  const Grid& frames = ladder.levels.front().grid;
  grids_.front() = out_of_step(frames);
  const Volume mean = mean_of(backend, grids_.front(), frames, members);
  levels_ = levels_from(backend, ladder,
                        {filter_volume(backend, mean.view(), taps_between(grids_[0], frames)), {}});
  for (const PreparedFrame::Level& level : levels_) {
    sloped_.push_back(
        with_slopes(backend, sloped_.empty() ? PreparedFrame::Level{mean, {}} : level));
  }
  if (levels_.size() > 1) {
    least_foreground_ = least_foreground_of(backend, ladder, levels_.back().volume);
  }
  const BlockFitJob::Pose itself{levels_.front().volume.voxels.data(),
                                 {},
                                 between_indices(grids_.front(), Affine::Identity(), frames)};
  detail_ = backend.sum(job(0), {&itself, 1}).front().detail;
}

Scan Average::scan(Backend& backend) const {
  return {{ladder_->levels.front().grid, backend.download(levels_.front().volume.voxels)},
          ladder_->followed};
}

BlockFitJob Average::job(std::size_t level) const {
  const Affine& world_from_index = grids_[level].world_from_index;
  const Affine& world_from_coarsest = ladder_->levels.back().grid.world_from_index;
  const Ladder::Level& own = ladder_->levels[level];
  return {.size = levels_[level].volume.size,
          .reference = {sloped_[level].data(), narrow(grids_[level].size)},
          .foreground = levels_.back().volume.view(),
          .foreground_from_index = narrow(Affine(world_from_coarsest.inverse() * world_from_index)),
          .least_foreground = level == 0 ? least_foreground_ : -FLT_MAX,
          .mm_from_index = narrow(Affine(shift_by(-ladder_->centre_mm) * world_from_index)),
          .index_from_mm = narrow_linear(world_from_index.linear().inverse()),
          .lattices = level == 0 ? lattices_ : 2,
          .measured = own.measured.voxels.data(),
          .part = {own.part.view(), between_indices(own.grid, Affine::Identity(), grids_[level])}};
}

BlockFitJob::Pose Average::pose(const PreparedFrame& frame, const Affine& frame_from_average,
                                std::size_t level) const {
  return {
      frame.levels[level].volume.voxels.data(), frame.levels[level].window,
      between_indices(grids_[level], frame_from_average.inverse(), ladder_->levels[level].grid)};
}

}  // namespace ninefold::series
