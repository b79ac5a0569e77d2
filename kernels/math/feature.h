#pragma once

// The orientation feature. With g the gradient, it is the traceless part of
// g g^T / (|g|^2 + eps^2) in an orthonormal basis of five channels. Two features multiply to
// cos^2(angle) - 1/3, whatever the contrast or its sign. A sixth channel holds the energy, the
// squared norm of the five, and two more pad a voxel to one 256-bit vector.

#include <numbers>

#include "kernels/math/scatter.h"
#include "kernels/math/trilinear.h"

namespace ninefold {

inline constexpr int kChannels = 5;
inline constexpr int kEnergy = 5;
inline constexpr int kFeatureFloats = 8;
/// Added to the summed energy products, so that a few faint samples are not significant.
inline constexpr float kEnergyFloor = 0.01F;
/// A sample with no more energy than this is left out.
inline constexpr float kLeastEnergy = 0.01F;

struct alignas(32) Feature {
  std::array<float, kFeatureFloats> v;
};

// A CPU keeps a feature in one register, and adds up its lanes once, after the loop. A GPU thread
// has no registers to spare, and folds each product into a `Tally` of two floats at once.
#ifdef __CUDACC__
struct Channels {
  std::array<float, kFeatureFloats> v;
  NINEFOLD_SHARED float operator[](int i) const { return v[i]; }
  NINEFOLD_SHARED float& operator[](int i) { return v[i]; }
};

template <class Operation>
NINEFOLD_SHARED Channels each_channel(const Operation& operation) {
  return {{operation(0), operation(1), operation(2), operation(3), operation(4), operation(5)}};
}
NINEFOLD_SHARED Channels operator+(const Channels& a, const Channels& b) {
  return each_channel([&](int i) { return a[i] + b[i]; });
}
NINEFOLD_SHARED Channels operator-(const Channels& a, const Channels& b) {
  return each_channel([&](int i) { return a[i] - b[i]; });
}
NINEFOLD_SHARED Channels operator*(float s, const Channels& a) {
  return each_channel([&](int i) { return s * a[i]; });
}
NINEFOLD_SHARED Channels operator*(const Channels& a, const Channels& b) {
  return each_channel([&](int i) { return a[i] * b[i]; });
}
NINEFOLD_SHARED Channels channels_of(Feature feature) { return {feature.v}; }
NINEFOLD_SHARED Feature feature_of(const Channels& channels) { return {channels.v}; }

using Tally = Float3;
NINEFOLD_SHARED Tally tally(const Channels& a, const Channels& b) {
  return {a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] + a[4] * b[4], a[5] * b[5], 0};
}
NINEFOLD_SHARED float agreement_of(const Tally& sum) { return sum.x; }
NINEFOLD_SHARED float energy_of(const Tally& sum) { return sum.y; }
#else
using Channels [[gnu::vector_size(32)]] = float;

NINEFOLD_SHARED Channels channels_of(const Feature& feature) {
  Channels channels;
  __builtin_memcpy(&channels, &feature, sizeof channels);
  return channels;
}
NINEFOLD_SHARED Feature feature_of(const Channels& channels) {
  return __builtin_bit_cast(Feature, channels);
}

using Tally = Channels;
NINEFOLD_SHARED Tally tally(const Channels& a, const Channels& b) { return a * b; }
NINEFOLD_SHARED float agreement_of(const Tally& sum) {
  return sum[0] + sum[1] + sum[2] + sum[3] + sum[4];
}
NINEFOLD_SHARED float energy_of(const Tally& sum) { return sum[kEnergy]; }
#endif

/// A volume of features whose outermost voxels are zero, as is everything beyond them.
struct FeatureView {
  const Feature* data = nullptr;
  Int3 size;

  NINEFOLD_SHARED Channels operator[](std::int64_t i) const { return channels_of(data[i]); }
};

NINEFOLD_SHARED bool is_within(const FeatureView& features, Float3 at) {
  return depth_within(features.size, at) > 0;
}

/// For a point that `is_within` the volume.
NINEFOLD_SHARED Sloped<Channels> sloped_feature(const FeatureView& features, Float3 at) {
  const Int3 size = features.size;
  const Int3 corner{static_cast<int>(at.x), static_cast<int>(at.y), static_cast<int>(at.z)};
  return blend(features, Cell{flat_index(corner, size), 1, size.x, std::int64_t{size.x} * size.y,
                              at - to_float(corner)});
}

NINEFOLD_SHARED Channels feature_at(const FeatureView& features, Float3 at) {
  return is_within(features, at) ? sloped_feature(features, at).value : Channels{};
}

/// The five channels of (a b^T + b a^T) / 2.
NINEFOLD_SHARED std::array<float, kChannels> symmetric_parts(Float3 a, Float3 b) {
  constexpr float kHalfRoot2 = std::numbers::sqrt2_v<float> / 2;
  constexpr float kInverseRoot6 = kHalfRoot2 / std::numbers::sqrt3_v<float>;
  return {kHalfRoot2 * (a.x * b.x - a.y * b.y),
          kInverseRoot6 * (2 * a.z * b.z - a.x * b.x - a.y * b.y),
          kHalfRoot2 * (a.x * b.y + a.y * b.x), kHalfRoot2 * (a.x * b.z + a.z * b.x),
          kHalfRoot2 * (a.y * b.z + a.z * b.y)};
}

NINEFOLD_SHARED Channels symmetric_product(Float3 a, Float3 b) {
  const std::array<float, kChannels> q = symmetric_parts(a, b);
  return Channels{q[0], q[1], q[2], q[3], q[4], 0, 0, 0};
}

/// The 5 x 5 map Q -> A Q B^T (made symmetric), by columns. With A = B = R it turns a feature.
using FeatureTurn = std::array<Feature, kChannels>;

NINEFOLD_SHARED FeatureTurn feature_map(const Linear3f& a, const Linear3f& b) {
  constexpr float kHalfRoot2 = std::numbers::sqrt2_v<float> / 2;
  constexpr float kInverseRoot6 = kHalfRoot2 / std::numbers::sqrt3_v<float>;
  const Channels xx = symmetric_product(a.x, b.x);
  const Channels yy = symmetric_product(a.y, b.y);
  const Channels zz = symmetric_product(a.z, b.z);
  return {feature_of(kHalfRoot2 * (xx - yy)), feature_of(kInverseRoot6 * (zz + zz - xx - yy)),
          feature_of(kHalfRoot2 * (symmetric_product(a.x, b.y) + symmetric_product(a.y, b.x))),
          feature_of(kHalfRoot2 * (symmetric_product(a.x, b.z) + symmetric_product(a.z, b.x))),
          feature_of(kHalfRoot2 * (symmetric_product(a.y, b.z) + symmetric_product(a.z, b.y)))};
}

NINEFOLD_SHARED FeatureTurn feature_turn(const Linear3f& rotation) {
  return feature_map(rotation, rotation);
}

/// Turning leaves the energy as it is.
template <class Values>
NINEFOLD_SHARED Channels turned(const FeatureTurn& turn, const Values& q) {
  return q[0] * channels_of(turn[0]) + q[1] * channels_of(turn[1]) + q[2] * channels_of(turn[2]) +
         q[3] * channels_of(turn[3]) + q[4] * channels_of(turn[4]) +
         q[kEnergy] * Channels{0, 0, 0, 0, 0, 1, 0, 0};
}

/// A sample of one scan's features, at a point in millimetres.
struct FeaturePoint {
  Float3 at;
  std::array<float, kChannels + 1> q;
};

/// out[i] = the features at place i. One that is unused or has next to no energy gets zeros.
struct ScatterFeaturesJob {
  FeatureView features;
  Affine3f index_from_point;
  Scatter places;
  FeaturePoint* out = nullptr;

  NINEFOLD_SHARED void operator()(std::int64_t i) const {
    const auto [at, is_used] = places[i];
    put(i, at, is_used ? feature_at(features, index_from_point * at) : Channels{});
  }
  NINEFOLD_SHARED void put(std::int64_t i, Float3 at, const Channels& q) const {
    out[i] = q[kEnergy] > kLeastEnergy ? FeaturePoint{at, {q[0], q[1], q[2], q[3], q[4], q[5]}}
                                       : FeaturePoint{at, {}};
  }
};

/// out[node] = the features at `origin + node` of a lattice. A node has the same bits in any box.
struct SampleFeaturesJob {
  FeatureView features;
  Affine3f index_from_node;
  Int3 size;
  Feature* out = nullptr;
  Int3 origin = {};

  NINEFOLD_SHARED void operator()(std::int64_t i) const {
    out[i] = feature_of(feature_at(features, place(cell_at(i, size))));
  }
  [[nodiscard]] NINEFOLD_SHARED Float3 place(Int3 node) const {
    return index_from_node * to_float(origin + node);
  }
};

}  // namespace ninefold
