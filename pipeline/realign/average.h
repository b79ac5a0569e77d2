#pragma once

#include <span>

#include "pipeline/realign/frames.h"

namespace ninefold::series {

/// The mean of some aligned frames, with which every frame is compared.
class Average {
 public:
  struct Member {
    const PreparedFrame* frame = nullptr;
    Affine frame_from_average = Affine::Identity();
  };

  /// `lattices` is for the finest level: see `BlockFitJob`.
  Average(Backend& backend, const Ladder& ladder, std::span<const Member> members, int lattices);

  [[nodiscard]] const Ladder& ladder() const { return *ladder_; }
  [[nodiscard]] int lattices() const { return lattices_; }
  /// With the mask of what is followed.
  [[nodiscard]] Scan scan(Backend& backend) const;
  [[nodiscard]] BlockFitJob job(std::size_t level) const;
  [[nodiscard]] BlockFitJob::Pose pose(const PreparedFrame& frame, const Affine& frame_from_average,
                                       std::size_t level) const;
  /// `BlockSums::detail` of a frame that shows it all, on the finest level.
  [[nodiscard]] double detail() const { return detail_; }

 private:
  const Ladder* ladder_;
  int lattices_;
  std::vector<Grid> grids_;
  std::vector<PreparedFrame::Level> levels_;
  std::vector<Buffer<SlopedVoxel>> sloped_;
  float least_foreground_ = -FLT_MAX;  ///< For the finest level.
  double detail_ = 0;
};

}  // namespace ninefold::series
