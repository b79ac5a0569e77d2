#pragma once

// Arithmetic that is written once for a run of `Count` neighbouring voxels. A CPU's thread takes
// many, in its vector lanes, and a GPU's takes one.

#include "kernels/math/trilinear.h"

// Goes before a loop over a run, none of whose outputs is among its inputs.
#ifdef __CUDACC__
#define NINEFOLD_LANES
#else
#define NINEFOLD_LANES _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

namespace ninefold {

/// Where a run begins.
struct Lanes {
  Int3 cell;
  std::int64_t index = 0;
  // The flat steps to the neighbours along each axis, or 0 where the volume ends.
  Int3 back;
  Int3 ahead;
};

NINEFOLD_SHARED Lanes lanes_at(Int3 cell, Int3 size) {
  const int plane = size.x * size.y;
  return {cell,
          flat_index(cell, size),
          {cell.x > 0 ? -1 : 0, cell.y > 0 ? -size.x : 0, cell.z > 0 ? -plane : 0},
          {cell.x + 1 < size.x ? 1 : 0, cell.y + 1 < size.y ? size.x : 0,
           cell.z + 1 < size.z ? plane : 0}};
}

/// Volumes of one size, each straight after the last. The first three may hold a vector.
struct Layers {
  float* data = nullptr;
  Int3 size;

  NINEFOLD_SHARED float* operator[](int layer) const { return data + layer * cell_count(size); }
  NINEFOLD_SHARED Float3 vector(std::int64_t i) const {
    return {(*this)[0][i], (*this)[1][i], (*this)[2][i]};
  }
  NINEFOLD_SHARED void set(std::int64_t i, Float3 value) const {
    (*this)[0][i] = value.x;
    (*this)[1][i] = value.y;
    (*this)[2][i] = value.z;
  }
};

/// A vector for each lane, laid out so that loops over them vectorise.
template <int Count>
struct Vectors {
  std::array<float, Count> x;
  std::array<float, Count> y;
  std::array<float, Count> z;

  NINEFOLD_SHARED Float3 operator[](int i) const { return {x[i], y[i], z[i]}; }
  NINEFOLD_SHARED void set(int i, Float3 vector) {
    x[i] = vector.x;
    y[i] = vector.y;
    z[i] = vector.z;
  }
};

/// The voxels around each lane's point: four rows, with two from each.
template <int Count>
using Cubes = std::array<std::array<float, 2 * Count>, 4>;

/// Trilinear sampling, clamped at the border, of volumes with at least two voxels along each axis.
/// It takes three passes, because plain loads of pairs between two vector loops beat gathers.
template <int Count>
class Places {  // NOLINT(*-member-init): `set` fills each lane before it is read.
 public:
  NINEFOLD_SHARED void set(int i, Int3 size, Float3 at) {
    const Float3 last = to_float(size - Int3{2, 2, 2});
    const Int3 corner{static_cast<int>(clamp_to(at.x, 0.F, last.x)),
                      static_cast<int>(clamp_to(at.y, 0.F, last.y)),
                      static_cast<int>(clamp_to(at.z, 0.F, last.z))};
    columns_[i] = corner.x;
    rows_[i] = corner.z * size.y + corner.y;
    fractions_.set(i, at - to_float(corner));
  }

  NINEFOLD_SHARED void read(const float* data, Int3 size, Cubes<Count>& cubes) const {
    const std::int64_t plane = std::int64_t{size.x} * size.y;
    const auto pair = [&](int i, int k) {
      return data + std::int64_t{rows_[i]} * size.x + columns_[i] + k % 2 * size.x + k / 2 * plane;
    };
#ifndef __CUDACC__
    if constexpr (Count % 4 == 0) {  // Four pairs to a store, or the stores would set the pace.
      using Pairs [[gnu::vector_size(32)]] = double;
      const auto load = [](const float* from) {
        double both = 0;
        __builtin_memcpy(&both, from, sizeof both);
        return both;
      };
      for (int i = 0; i < Count; i += 4) {
        for (int k = 0; k < 4; ++k) {
          const Pairs four{load(pair(i, k)), load(pair(i + 1, k)), load(pair(i + 2, k)),
                           load(pair(i + 3, k))};
          __builtin_memcpy(&cubes[k][2L * i], &four, sizeof four);
        }
        asm volatile("");  // NOLINT(hicpp-no-assembler): keeps the compiler from gathering.
      }
      return;
    }
#endif
    for (int i = 0; i < Count; ++i) {
      for (int k = 0; k < 4; ++k) {
        cubes[k][2 * i] = pair(i, k)[0];
        cubes[k][2 * i + 1] = pair(i, k)[1];
      }
    }
  }

#ifndef __CUDACC__
  /// For points near each other: two corners of each cube reach most of their lines.
  NINEFOLD_SHARED void prefetch(const float* data, Int3 size) const {
    for (int i = 0; i < Count; ++i) {
      const float* first = data + std::int64_t{rows_[i]} * size.x + columns_[i];
      __builtin_prefetch(first, 0, 2);
      __builtin_prefetch(first + flat_index({1, 1, 1}, size), 0, 2);
    }
  }
#endif

  NINEFOLD_SHARED Sloped<float> blended(const Cubes<Count>& cubes, int i) const {
    const Float3 raw = fractions_[i];
    const Float3 f{clamp_to(raw.x, 0.F, 1.F), clamp_to(raw.y, 0.F, 1.F), clamp_to(raw.z, 0.F, 1.F)};
    const int j = 2 * i;
    const std::array<float, 8> cube{cubes[0][j], cubes[0][j + 1], cubes[1][j], cubes[1][j + 1],
                                    cubes[2][j], cubes[2][j + 1], cubes[3][j], cubes[3][j + 1]};
    const Sloped<float> seen = blend(cube, Cell{0, 1, 2, 4, f});
    return {seen.value, f.x == raw.x ? seen.dx : 0, f.y == raw.y ? seen.dy : 0,
            f.z == raw.z ? seen.dz : 0};
  }

  /// The same two for a field of vectors.
  NINEFOLD_SHARED void read(const Layers& field, std::array<Cubes<Count>, 3>& cubes) const {
    for (int axis = 0; axis < 3; ++axis) {
      read(field[axis], field.size, cubes[axis]);
    }
  }
  NINEFOLD_SHARED Sloped<Float3> blended(const std::array<Cubes<Count>, 3>& cubes, int i) const {
    const Sloped<float> x = blended(cubes[0], i);
    const Sloped<float> y = blended(cubes[1], i);
    const Sloped<float> z = blended(cubes[2], i);
    return {
        {x.value, y.value, z.value}, {x.dx, y.dx, z.dx}, {x.dy, y.dy, z.dy}, {x.dz, y.dz, z.dz}};
  }

 private:
  std::array<int, Count> columns_;
  std::array<int, Count> rows_;
  Vectors<Count> fractions_;
};

}  // namespace ninefold
