#pragma once

// The kernels' definitions in plain double precision, sharing no arithmetic with them.

#include <algorithm>
#include <cmath>
#include <vector>

#include "tests/support/backends.h"
#include "transforms/narrow.h"

namespace ninefold::reference {

struct Field {
  Int3 size;
  std::vector<float> voxels;

  [[nodiscard]] double clamped(int x, int y, int z) const {
    return voxels[flat_index(
        {std::clamp(x, 0, size.x - 1), std::clamp(y, 0, size.y - 1), std::clamp(z, 0, size.z - 1)},
        size)];
  }

  [[nodiscard]] bool covers(const Vector3& at) const {
    return (at.array() >= -0.5).all() && (at.array() < widen(size).array() - 0.5).all();
  }

  /// The sum over nearby voxels of value(x, y, z) times a separable kernel.
  template <class Kernel, class Value>
  static double filtered(const Vector3& at, int radius, const Kernel& kernel, const Value& value) {
    const Eigen::Vector3i base = at.array().floor().cast<int>();
    double sum = 0;
    for (int z = base.z() - radius + 1; z <= base.z() + radius; ++z) {
      for (int y = base.y() - radius + 1; y <= base.y() + radius; ++y) {
        for (int x = base.x() - radius + 1; x <= base.x() + radius; ++x) {
          sum += kernel(at.x() - x) * kernel(at.y() - y) * kernel(at.z() - z) * value(x, y, z);
        }
      }
    }
    return sum;
  }

  static double tent(double d) { return std::max(0.0, 1 - std::abs(d)); }

  [[nodiscard]] double linear(const Vector3& at) const {
    return filtered(at, 1, tent, [&](int x, int y, int z) { return clamped(x, y, z); });
  }
};

inline double cubic_bspline(double d) {
  const double a = std::abs(d);
  return a < 1 ? 2.0 / 3 - a * a + a * a * a / 2 : std::pow(std::max(2 - a, 0.0), 3) / 6;
}

inline Field random_field(Int3 size, unsigned seed) {
  return {size, testing::random_values(cell_count(size), seed)};
}

/// Varies over a few voxels, between 0 and 1.
inline Field smooth_field(Int3 size, unsigned seed) {
  const std::vector<float> k = testing::random_values(9, seed, -0.6F, 0.6F);
  Field field{size, std::vector<float>(cell_count(size))};
  for (std::int64_t i = 0; i < cell_count(size); ++i) {
    const Float3 at = to_float(cell_at(i, size));
    field.voxels[i] =
        0.5F + 0.2F * std::sin(dot(at, {k[0], k[1], k[2]})) +
        0.28F * std::sin(dot(at, {k[3], k[4], k[5]})) * std::cos(dot(at, {k[6], k[7], k[8]}));
  }
  return field;
}

/// The orthonormal basis of traceless symmetric matrices that features are stored in.
inline Matrix3 basis(int channel) {
  const std::array<Matrix3, kChannels> all{
      Matrix3{{1, 0, 0}, {0, -1, 0}, {0, 0, 0}}, Matrix3{{-1, 0, 0}, {0, -1, 0}, {0, 0, 2}},
      Matrix3{{0, 1, 0}, {1, 0, 0}, {0, 0, 0}}, Matrix3{{0, 0, 1}, {0, 0, 0}, {1, 0, 0}},
      Matrix3{{0, 0, 0}, {0, 0, 1}, {0, 1, 0}}};
  return all[channel].normalized();
}

struct Tensor {
  Matrix3 q = Matrix3::Zero();
  double energy = 0;
};

template <class Values>
Tensor tensor_of(const Values& channels) {
  Tensor tensor{Matrix3::Zero(), channels[kEnergy]};
  for (int c = 0; c < kChannels; ++c) {
    tensor.q += channels[c] * basis(c);
  }
  return tensor;
}

inline Feature feature_of_gradient(const Vector3& g, double epsilon) {
  Feature feature{};
  for (int c = 0; c < kChannels; ++c) {
    feature.v[c] = static_cast<float>(g.dot(basis(c) * g) / (g.squaredNorm() + epsilon * epsilon));
    feature.v[kEnergy] += feature.v[c] * feature.v[c];
  }
  return feature;
}

struct TensorField {
  Int3 size;
  std::vector<Feature> voxels;

  /// Smoothly varying features with a border of zeros.
  TensorField(Int3 cells, unsigned seed) : size(cells), voxels(cell_count(cells)) {
    const std::array fields{smooth_field(size, seed), smooth_field(size, seed + 1),
                            smooth_field(size, seed + 2)};
    for (std::int64_t i = 0; i < cell_count(size); ++i) {
      if (contains(size - Int3{2, 2, 2}, cell_at(i, size) - Int3{1, 1, 1})) {
        voxels[i] = feature_of_gradient(
            {fields[0].voxels[i] - 0.5, fields[1].voxels[i] - 0.5, fields[2].voxels[i] - 0.5}, 0.2);
      }
    }
  }

  [[nodiscard]] Tensor at(const Vector3& point) const {
    std::array<double, kChannels + 1> channels{};
    for (int c = 0; c <= kEnergy; ++c) {
      channels[c] = Field::filtered(point, 1, Field::tent, [&](int x, int y, int z) {
        return contains(size, {x, y, z}) ? voxels[flat_index({x, y, z}, size)].v[c] : 0.0;
      });
    }
    return tensor_of(channels);
  }
};

/// The orientation score, one pair of samples at a time.
struct Significance {
  double agreement = 0;
  double energy = 0;

  void add(const Tensor& probe, const Matrix3& turn, const Tensor& other) {
    agreement += (turn * probe.q * turn.transpose()).cwiseProduct(other.q).sum();
    energy += probe.energy * other.energy;
  }
  [[nodiscard]] double value() const { return agreement / std::sqrt(0.01 + energy); }
};

/// Samples of a field at random points within `reach` of the origin.
inline std::vector<FeaturePoint> random_feature_points(int count, float reach, unsigned seed) {
  const std::vector<float> v = testing::random_values(6L * count, seed, -1, 1);
  std::vector<FeaturePoint> points(count);
  for (std::size_t i = 0; i < points.size(); ++i) {
    points[i].at = reach * Float3{v[6 * i], v[6 * i + 1], v[6 * i + 2]};
    const Feature q = feature_of_gradient({v[6 * i + 3] + 0.5, v[6 * i + 4], v[6 * i + 5]}, 0.5);
    std::copy_n(q.v.begin(), kChannels + 1, points[i].q.begin());
  }
  return points;
}

}  // namespace ninefold::reference
