#pragma once

#include "kernels/math/feature.h"
#include "kernels/math/lanes.h"

namespace ninefold::cpu {

/// The cells of a run of points among features. They are found in a loop that vectorises, and read
/// in another. In one, each point would wait on a long chain of results.
class FeatureRun {  // NOLINT(*-member-init): `set` fills each place before it is read.
 public:
  static constexpr int kLength = 128;

  // NOLINTNEXTLINE(*-member-init)
  NINEFOLD_SHARED explicit FeatureRun(const FeatureView& features) : features_(features) {}

  /// A point that does not count, or lies outside, reads voxel 0, which is zero.
  NINEFOLD_SHARED void set(int i, Float3 point, bool counts = true) {
    const Float3 at = (is_within(features_, point) ? 1.F : 0.F) * (counts ? 1.F : 0.F) * point;
    const Int3 corner{static_cast<int>(at.x), static_cast<int>(at.y), static_cast<int>(at.z)};
    firsts_[i] = (corner.z * features_.size.y + corner.y) * features_.size.x + corner.x;
    fractions_.set(i, at - to_float(corner));
  }
  [[nodiscard]] NINEFOLD_SHARED bool is_empty(int i) const {
    return firsts_[i] == 0 && fractions_.x[i] == 0;
  }
  NINEFOLD_SHARED void prefetch(int i) const {
    for (const std::int64_t line : {0L, row(), plane(), plane() + row()}) {
      __builtin_prefetch(features_.data + firsts_[i] + line);
      __builtin_prefetch(features_.data + firsts_[i] + line + 1);
    }
  }
  NINEFOLD_SHARED Sloped<Channels> operator[](int i) const {
    return blend(features_, Cell{firsts_[i], 1, row(), plane(), fractions_[i]});
  }

 private:
  [[nodiscard]] NINEFOLD_SHARED std::int64_t row() const { return features_.size.x; }
  [[nodiscard]] NINEFOLD_SHARED std::int64_t plane() const { return row() * features_.size.y; }

  FeatureView features_;
  std::array<std::int32_t, kLength> firsts_;
  Vectors<kLength> fractions_;
};

}  // namespace ninefold::cpu
