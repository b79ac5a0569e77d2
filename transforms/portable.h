#pragma once

// Single-precision geometry for code that runs on both host and device, where Eigen does not go.

#include <array>
#include <cstdint>

// Always inlined, so that on a CPU shared arithmetic takes on the instruction set of its caller.
#ifdef __CUDACC__
#define NINEFOLD_SHARED __host__ __device__ __forceinline__
#else
#define NINEFOLD_SHARED [[gnu::always_inline]] inline
#endif

namespace ninefold {

struct Float3 {
  float x = 0;
  float y = 0;
  float z = 0;
};

struct Int3 {
  int x = 0;
  int y = 0;
  int z = 0;
};

NINEFOLD_SHARED std::int64_t cell_count(Int3 size) {
  return std::int64_t{size.x} * size.y * size.z;
}

/// The cell with this flat index, x running fastest.
NINEFOLD_SHARED Int3 cell_at(std::int64_t index, Int3 size) {
  const std::int64_t row = index / size.x;
  return {static_cast<int>(index - row * size.x), static_cast<int>(row % size.y),
          static_cast<int>(row / size.y)};
}

NINEFOLD_SHARED std::int64_t flat_index(Int3 cell, Int3 size) {
  return (std::int64_t{cell.z} * size.y + cell.y) * size.x + cell.x;
}

NINEFOLD_SHARED bool contains(Int3 size, Int3 cell) {
  return cell.x >= 0 && cell.y >= 0 && cell.z >= 0 && cell.x < size.x && cell.y < size.y &&
         cell.z < size.z;
}

NINEFOLD_SHARED Int3 operator+(Int3 a, Int3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
NINEFOLD_SHARED Int3 operator-(Int3 a, Int3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }

NINEFOLD_SHARED Float3 to_float(Int3 a) {
  return {static_cast<float>(a.x), static_cast<float>(a.y), static_cast<float>(a.z)};
}

NINEFOLD_SHARED Float3 operator+(Float3 a, Float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
NINEFOLD_SHARED Float3 operator-(Float3 a, Float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
NINEFOLD_SHARED Float3 operator*(float s, Float3 a) { return {s * a.x, s * a.y, s * a.z}; }
NINEFOLD_SHARED float dot(Float3 a, Float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
NINEFOLD_SHARED Float3 each_times(Float3 a, Float3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }

/// A 3 x 3 matrix, by columns.
struct Linear3f {
  Float3 x{1, 0, 0};
  Float3 y{0, 1, 0};
  Float3 z{0, 0, 1};
};

NINEFOLD_SHARED Float3 operator*(const Linear3f& m, Float3 p) {
  return p.x * m.x + p.y * m.y + p.z * m.z;
}

NINEFOLD_SHARED Linear3f operator*(const Linear3f& a, const Linear3f& b) {
  return {a * b.x, a * b.y, a * b.z};
}

/// The determinant of the matrix with these columns.
NINEFOLD_SHARED float spanned_volume(Float3 a, Float3 b, Float3 c) {
  return dot(a, {b.y * c.z - b.z * c.y, b.z * c.x - b.x * c.z, b.x * c.y - b.y * c.x});
}

/// The inverse times the determinant, times `p`.
NINEFOLD_SHARED Float3 adjugate_times(const Linear3f& m, Float3 p) {
  return {spanned_volume(p, m.y, m.z), spanned_volume(m.x, p, m.z), spanned_volume(m.x, m.y, p)};
}

/// The point that `m` takes to `p`.
NINEFOLD_SHARED Float3 solved(const Linear3f& m, Float3 p) {
  return (1 / spanned_volume(m.x, m.y, m.z)) * adjugate_times(m, p);
}

/// left diag(scale) right.
NINEFOLD_SHARED Linear3f scaled_product(const Linear3f& left, Float3 scale, const Linear3f& right) {
  return Linear3f{scale.x * left.x, scale.y * left.y, scale.z * left.z} * right;
}

struct Affine3f {
  Linear3f linear;
  Float3 shift;
};

NINEFOLD_SHARED Float3 operator*(const Affine3f& m, Float3 p) {
  return m.shift + p.x * m.linear.x + p.y * m.linear.y + p.z * m.linear.z;
}

/// NaN becomes `low`.
NINEFOLD_SHARED float clamp_to(float value, float low, float high) {
  const float raised = value > low ? value : low;
  return raised < high ? raised : high;
}

NINEFOLD_SHARED int clamp_to(int value, int low, int high) {
  const int raised = value > low ? value : low;
  return raised < high ? raised : high;
}

NINEFOLD_SHARED std::int64_t divide_up(std::int64_t count, std::int64_t group) {
  return (count + group - 1) / group;
}

}  // namespace ninefold
