#include "pipeline/io/intensities.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace ninefold::io {
namespace {

/// Calls `visit` with up to `wanted` indices below `count`, spread without a regular stride, which
/// could fall in step with the rows.
template <typename Visit>
void spread(std::int64_t count, std::int64_t wanted, const Visit& visit) {
  constexpr double kGoldenRatio = 0.6180339887498949;
  const std::int64_t taken = std::min(count, wanted);
  const double step = static_cast<double>(count) / static_cast<double>(taken);
  for (std::int64_t i = 0; i < taken; ++i) {
    const double turn = static_cast<double>(i) * kGoldenRatio;
    const double jitter = (turn - std::floor(turn)) * (step - 1);
    visit(std::min(count - 1, static_cast<std::int64_t>((static_cast<double>(i) * step) + jitter)));
  }
}

constexpr std::int64_t kSamples = 16384;

float median(std::vector<float>& values) {
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// Air makes a peak near -1000 with nothing just below it, which wide signed noise does not.
std::optional<float> find_air(const std::vector<float>& sample) {
  constexpr float kWidthHu = 200;
  std::vector<float> air;
  std::size_t just_below = 0;
  for (const float value : sample) {
    if (value >= kPaddingBelowHu && value <= kPaddingBelowHu + kWidthHu) {
      air.push_back(value);
    }
    just_below += value < kPaddingBelowHu && value >= kPaddingBelowHu - kWidthHu ? 1 : 0;
  }
  if (air.size() * 200 <= sample.size() || just_below * 10 > air.size()) {
    return std::nullopt;
  }
  return median(air);
}

std::vector<float> sample_faces(std::span<const float> voxels, const Size3& size) {
  const Size3 stride = {1, size[0], size[0] * size[1]};
  std::vector<float> values;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::size_t u = (axis + 1) % 3;
    const std::size_t v = (axis + 2) % 3;
    spread(size.at(u) * size.at(v), kSamples / 16, [&](std::int64_t i) {
      const std::int64_t near = (i % size.at(u) * stride.at(u)) + (i / size.at(u) * stride.at(v));
      const std::int64_t far = near + ((size.at(axis) - 1) * stride.at(axis));
      for (const std::int64_t index : {near, far}) {
        const float value = voxels[static_cast<std::size_t>(index)];
        values.push_back(std::isfinite(value) ? value : 0);
      }
    });
  }
  return values;
}

}  // namespace

Background find_background(std::span<const float> voxels, const Size3& size) {
  std::vector<float> sample;
  spread(std::ssize(voxels), kSamples, [&](std::int64_t i) {
    if (const float value = voxels[static_cast<std::size_t>(i)]; std::isfinite(value)) {
      sample.push_back(value);
    }
  });
  if (sample.empty()) {
    return {};
  }
  if (const auto air = find_air(sample)) {
    return {.value = *air, .is_air = true};
  }
  // A flat rim is the background. So is a noisy one if values have both signs; otherwise the rim
  // may be tissue, as in a slab, and the darkest value is the safer choice.
  std::vector<float> rim = sample_faces(voxels, size);
  const float typical = median(rim);
  const float lowest = std::ranges::min(sample);
  const bool flat = 2 * std::ranges::count(rim, typical) >= std::ssize(rim);
  return {.value = flat || lowest < 0 ? typical : lowest};
}

bool looks_like_labels(const Voxels& voxels, const Rescale& rescale) {
  struct Tally {
    std::int64_t seen = 0;
    std::int64_t flat = 0;
  };
  std::map<double, Tally> tallies;
  visit_type(voxels.type(), [&]<typename T>(T) {
    spread(voxels.count() - 1, 2 * kSamples, [&](std::int64_t i) {
      const auto pair = voxels.as<T>().subspan(static_cast<std::size_t>(i), 2);
      if (std::isfinite(pair[0])) {
        Tally& tally = tallies[(rescale.slope * static_cast<double>(pair[0])) + rescale.intercept];
        ++tally.seen;
        tally.flat += pair[0] == pair[1] ? 1 : 0;
      }
    });
  });
  // Each value has one vote, so that a scan's flat background does not decide.
  std::size_t patches = 0;
  for (const auto& [value, tally] : tallies) {
    if (value != std::floor(value)) {
      return false;
    }
    patches += 3 * tally.flat > tally.seen ? 1 : 0;
  }
  return tallies.size() > 1 && 2 * patches > tallies.size();
}

}  // namespace ninefold::io
