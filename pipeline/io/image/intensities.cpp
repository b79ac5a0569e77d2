#include "pipeline/io/image/intensities.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "pipeline/median.h"
#include "pipeline/scan/finite.h"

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

/// A frame's values, of which only a sample is ever read.
struct Frame {
  Size3 size;
  std::function<float(std::int64_t)> at;  ///< The first index runs fastest.

  [[nodiscard]] std::int64_t count() const { return size[0] * size[1] * size[2]; }
};

Frame frame_of(const Voxels& voxels, const Rescale& rescale, const Size3& size, Order order) {
  return visit_type(voxels.type(), [&]<typename T>(T) {
    return Frame{size, [=, values = voxels.as<T>()](std::int64_t i) {
                   if (order == Order::last_fastest) {
                     const auto [row, x] = std::div(i, size[0]);
                     i = (x * size[1] + row % size[1]) * size[2] + row / size[1];
                   }
                   return static_cast<float>(rescale.slope * static_cast<double>(values[i]) +
                                             rescale.intercept);
                 }};
  });
}

bool holds_nan(const Voxels& voxels) {
  const auto is_nan = [](auto value) { return std::isnan(value); };
  if (voxels.type() == VoxelType::float32) {
    return !are_finite(voxels.as<float>()) && std::ranges::any_of(voxels.as<float>(), is_nan);
  }
  return voxels.type() == VoxelType::float64 && std::ranges::any_of(voxels.as<double>(), is_nan);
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

/// Whether, beside a peak of air, there is one of soft tissue, with a valley between them. The tail
/// of a signed map has no such valley.
bool shows_hounsfield_units(const Frame& voxels) {
  std::int64_t all = 0;
  std::int64_t air = 0;
  std::int64_t between = 0;
  std::int64_t tissue = 0;
  spread(voxels.count(), kSamples, [&](std::int64_t i) {
    const auto is_near = [value = voxels.at(i)](float hu) {
      return std::abs(value - hu) <= 100 ? 1 : 0;
    };
    ++all;
    air += is_near(-1000);
    between += is_near(-500);
    tissue += is_near(0);
  });
  return air > between && tissue > between && 10 * tissue > all;
}

std::vector<float> sample_faces(const Frame& voxels) {
  const Size3& size = voxels.size;
  const Size3 stride = {1, size[0], size[0] * size[1]};
  std::vector<float> values;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::size_t u = (axis + 1) % 3;
    const std::size_t v = (axis + 2) % 3;
    spread(size.at(u) * size.at(v), kSamples / 16, [&](std::int64_t i) {
      const std::int64_t near = (i % size.at(u) * stride.at(u)) + (i / size.at(u) * stride.at(v));
      const std::int64_t far = near + ((size.at(axis) - 1) * stride.at(axis));
      for (const std::int64_t index : {near, far}) {
        const float value = voxels.at(index);
        values.push_back(std::isfinite(value) ? value : 0);
      }
    });
  }
  return values;
}

/// A scan that was z-scored has its air below zero: an even rim, at the dark end of values that
/// have both signs. A statistical map's rim is as wide as its distance from zero, or lies midway.
std::optional<float> normalised_air(const Frame& voxels, std::vector<float> rim) {
  if (2 * std::ranges::count_if(rim, [](float value) { return value < 0; }) <= std::ssize(rim)) {
    return std::nullopt;
  }
  const float typical = median(rim);
  for (float& value : rim) {
    value = std::abs(value - typical);
  }
  if (typical >= -5 * median(rim)) {
    return std::nullopt;
  }
  std::vector<float> sample;
  spread(voxels.count(), kSamples, [&](std::int64_t i) { sample.push_back(voxels.at(i)); });
  std::ranges::sort(sample);
  const float dark = sample[sample.size() / 50];
  const float bright = sample[sample.size() * 49 / 50];
  const bool is_air = bright > 0 && typical - dark < (bright - dark) / 10;
  return is_air ? std::optional(typical) : std::nullopt;
}

/// How often a value is seen, and how often the next voxel has it too.
struct Tally {
  std::int64_t seen = 0;
  std::int64_t flat = 0;
};

using Tallies = boost::unordered_flat_map<double, Tally>;

/// A fraction, or the air of a CT or of its phantom.
bool has_measured_value(const Tallies& tallies) {
  return std::ranges::any_of(tallies, [](const auto& own) {
    return own.first != std::floor(own.first) || own.first == -1000 || own.first == -1024;
  });
}

/// Whether the values' few tallies already rule out labels, as those of most scans do.
bool is_clearly_a_scan(const Tallies& tallies) {
  constexpr std::int64_t kManyValues = 64;
  const auto flat =
      std::ranges::count_if(tallies, [](const auto& own) { return own.second.flat > 0; });
  return std::ssize(tallies) >= std::max(kManyValues, 8 * flat) || has_measured_value(tallies);
}

template <typename T>
Tallies tally_values(std::span<T> values, const Rescale& rescale, std::int64_t step) {
  Tallies tallies;
  const auto value_at = [&](std::int64_t i) {
    return (rescale.slope * static_cast<double>(values[i])) + rescale.intercept;
  };
  const auto count = [&](std::int64_t i) {
    if (std::isfinite(values[i])) {
      Tally& tally = tallies[value_at(i) + 0.0];  // Not -0.
      ++tally.seen;
      tally.flat += values[i] == values[i + step] ? 1 : 0;
    }
  };
  const std::int64_t pairs = std::ssize(values) - step;
  spread(pairs, kSamples / 32, count);
  if (is_clearly_a_scan(tallies)) {
    return tallies;
  }
  tallies.clear();
  spread(pairs, 2 * kSamples, count);
  std::pair<double, Tally> commonest;
  std::int64_t seen = 0;
  for (const auto& entry : tallies) {
    seen += entry.second.seen;
    if (entry.second.seen > commonest.second.seen) {
      commonest = entry;
    }
  }
  // A small structure in a large field escapes the sample, so then all of it is counted.
  if (pairs > 2 * kSamples && seen - commonest.second.seen < kSamples / 64) {
    constexpr std::int64_t kRun = 256;
    for (std::int64_t first = 0; first < pairs && std::ssize(tallies) < kSamples; first += kRun) {
      const std::int64_t end = std::min(first + kRun, pairs);
      const bool is_flat =
          std::memcmp(&values[first], &values[first + 1], (end - first) * sizeof(T)) == 0;
      for (std::int64_t i = first; i < end && !(is_flat && value_at(i) == commonest.first); ++i) {
        if (value_at(i) != commonest.first) {
          count(i);
        }
      }
    }
  }
  return tallies;
}

std::vector<float> finite_sample(const Frame& voxels) {
  std::vector<float> sample;
  sample.reserve(kSamples);
  spread(voxels.count(), kSamples, [&](std::int64_t i) {
    if (const float value = voxels.at(i); std::isfinite(value)) {
      sample.push_back(value);
    }
  });
  return sample;
}

Background background_of(const Frame& voxels) {
  const std::vector<float> sample = finite_sample(voxels);
  if (sample.empty()) {
    return {};
  }
  if (const auto air = find_air(sample)) {
    return {.value = *air, .is_air = true};
  }
  // A flat rim is the background. So is a noisy one if values have both signs; otherwise the rim
  // may be tissue, as in a slab, and the darkest value is the safer choice.
  std::vector<float> rim = sample_faces(voxels);
  const float typical = median(rim);
  const float lowest = std::ranges::min(sample);
  const bool flat = 2 * std::ranges::count(rim, typical) >= std::ssize(rim);
  return {.value = flat || lowest < 0 ? typical : lowest};
}

}  // namespace

Background find_background(std::span<const float> voxels, const Size3& size) {
  return background_of({size, [voxels](std::int64_t i) { return voxels[i]; }});
}

Background find_background(const Voxels& frame, const Rescale& rescale, const Size3& size) {
  return background_of(frame_of(frame, rescale, size, Order::first_fastest));
}

float outside_value(const Voxels& frame, const Rescale& rescale, const Size3& size, Order order,
                    Quantity quantity) {
  if (holds_nan(frame)) {
    return std::numeric_limits<float>::quiet_NaN();
  }
  if (quantity == Quantity::signal) {
    return 0;
  }
  const Frame voxels = frame_of(frame, rescale, size, order);
  const std::optional<float> air = find_air(finite_sample(voxels));
  constexpr float kAirHu = -1000;  // Scanners clip it at -1024, and lung is denser.
  if (quantity == Quantity::hounsfield) {
    return std::min(air.value_or(kAirHu), kAirHu);
  }
  std::vector<float> rim = sample_faces(voxels);
  if (!air) {
    return normalised_air(voxels, std::move(rim)).value_or(0);
  }
  // A body that runs out of the field at both ends still leaves air on a third of the rim.
  constexpr float kDensestAirHu = -900;
  const auto airy = std::ranges::count_if(rim, [](float value) { return value <= kDensestAirHu; });
  if (3 * airy >= std::ssize(rim)) {
    return *air;
  }
  return shows_hounsfield_units(voxels) ? std::min(*air, kAirHu) : 0;
}

std::optional<long double> value_lost_in(VoxelType type, const Voxels& voxels,
                                         const Rescale& rescale) {
  using Range = std::pair<long double, long double>;
  const Range range = visit_type(type, []<typename T>(T) {
    return Range(std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max());
  });
  const auto is_kept = [&](long double value) {
    if (!std::isfinite(value) || value != std::floor(value)) {
      return !std::isfinite(value) || !is_integer(type);
    }
    if (is_integer(type)) {
      return value >= range.first && value <= range.second;
    }
    return value ==
           (type == VoxelType::float32 ? static_cast<float>(value) : static_cast<double>(value));
  };
  return visit_type(voxels.type(), [&]<typename T>(T) -> std::optional<long double> {
    const std::span<T> values = voxels.as<T>();
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (i == 0 || values[i] != values[i - 1]) {
        const auto value =
            (rescale.slope * static_cast<long double>(values[i])) + rescale.intercept;
        if (!is_kept(value)) {
          return value;
        }
      }
    }
    return std::nullopt;
  });
}

bool looks_like_labels(const Voxels& voxels, const Rescale& rescale, std::int64_t step) {
  const Tallies tallies = visit_type(
      voxels.type(), [&]<typename T>(T) { return tally_values(voxels.as<T>(), rescale, step); });
  if (has_measured_value(tallies)) {
    return false;
  }
  // Each value has one vote, so that a scan's flat background does not decide.
  std::size_t patches = 0;
  for (const auto& [value, tally] : tallies) {
    patches += 3 * tally.flat > tally.seen ? 1 : 0;
  }
  return tallies.size() > 1 && 2 * patches > tallies.size();
}

}  // namespace ninefold::io
