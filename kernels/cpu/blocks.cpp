// The inner loops over sloped volumes, eight points at a time. Highway compiles this file once for
// each instruction set.

#include <algorithm>

#include "kernels/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/blocks.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ninefold::cpu::HWY_NAMESPACE {
namespace {

using Eight [[gnu::vector_size(32)]] = float;
using EightInts [[gnu::vector_size(32)]] = std::int32_t;
using Points = std::array<Eight, 3>;
using Terms = std::array<Eight, 5>;  // The three slopes, the reference, the frame.
constexpr int kGroups = kBlockEdge * kBlockEdge / 2;
template <class Each>
using Groups = std::array<Each, kGroups>;

template <class Vector>
HWY_INLINE Vector load(const void* from) {
  Vector loaded;
  __builtin_memcpy(&loaded, from, sizeof loaded);
  return loaded;
}

/// Read from memory, where it takes no shuffle.
template <class Scalar, class Vector>
HWY_INLINE Scalar lane(const Vector& vector, std::size_t i) {
  return load<Scalar>(reinterpret_cast<const char*>(&vector) + i * sizeof(Scalar));
}

HWY_INLINE Eight all(float value) { return value - Eight{}; }
HWY_INLINE Eight least(Eight a, Eight b) { return a < b ? a : b; }
HWY_INLINE Eight clamped(Eight value, float low, float high) {
  return least(value > low ? value : all(low), all(high));
}
/// The sum of each one's lanes.
HWY_INLINE Quad totals(Eight a, Eight b, Eight c, Eight d) {
  const auto paired = [](Eight x, Eight y) __attribute__((always_inline)) {
    return __builtin_shufflevector(x, y, 0, 2, 8, 10, 4, 6, 12, 14) +
           __builtin_shufflevector(x, y, 1, 3, 9, 11, 5, 7, 13, 15);
  };
  const Eight v = paired(paired(a, b), paired(c, d));
  return __builtin_shufflevector(v, v, 0, 1, 2, 3) + __builtin_shufflevector(v, v, 4, 5, 6, 7);
}

/// `map` at `first` plus these steps along x and y.
HWY_INLINE Points mapped(const Affine3f& map, Int3 first, Eight x, Eight y) {
  const Float3 at = map * to_float(first);
  const Linear3f& m = map.linear;
  return {at.x + (m.x.x * x + m.y.x * y), at.y + (m.x.y * x + m.y.y * y),
          at.z + (m.x.z * x + m.y.z * y)};
}

/// Moves the points into the volume, and returns `depth_within` of where they were.
HWY_INLINE Eight bring_within(Int3 size, Points& at) {
  const Float3 end = to_float(size - Int3{1, 1, 1});
  const Eight depth = least(least(least(at[0], end.x - at[0]), least(at[1], end.y - at[1])),
                            least(at[2], end.z - at[2]));
  at = {clamped(at[0], 0, end.x), clamped(at[1], 0, end.y), clamped(at[2], 0, end.z)};
  return depth;
}

/// A voxel and the next along x, for each of eight points.
using Pairs = std::array<Eight, 8>;

/// The slopes and the value of eight points, which lie `fx` of the way from one voxel to the next.
HWY_INLINE void blend_along_x(const Pairs& pairs, Eight fx, const Points& at, Terms& out) {
  const auto blended = [&]<int I>() __attribute__((always_inline)) {
    const Eight a = __builtin_shufflevector(pairs[I], pairs[I + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    const Eight b = __builtin_shufflevector(pairs[I], pairs[I + 4], 4, 5, 6, 7, 12, 13, 14, 15);
    return a + __builtin_shufflevector(fx, fx, I, I, I, I, I + 4, I + 4, I + 4, I + 4) * (b - a);
  };
  const Eight q0 = blended.operator()<0>();
  const Eight q1 = blended.operator()<1>();
  const Eight q2 = blended.operator()<2>();
  const Eight q3 = blended.operator()<3>();
  const Eight xy01 = __builtin_shufflevector(q0, q1, 0, 8, 1, 9, 4, 12, 5, 13);
  const Eight zv01 = __builtin_shufflevector(q0, q1, 2, 10, 3, 11, 6, 14, 7, 15);
  const Eight xy23 = __builtin_shufflevector(q2, q3, 0, 8, 1, 9, 4, 12, 5, 13);
  const Eight zv23 = __builtin_shufflevector(q2, q3, 2, 10, 3, 11, 6, 14, 7, 15);
  const Eight gx = __builtin_shufflevector(xy01, xy23, 0, 1, 8, 9, 4, 5, 12, 13);
  const Eight gy = __builtin_shufflevector(xy01, xy23, 2, 3, 10, 11, 6, 7, 14, 15);
  const Eight gz = __builtin_shufflevector(zv01, zv23, 0, 1, 8, 9, 4, 5, 12, 13);
  const Eight value = __builtin_shufflevector(zv01, zv23, 2, 3, 10, 11, 6, 7, 14, 15);
  out[0] = gx;
  out[1] = gy;
  out[2] = gz;
  out[3] = value + 0.5F * (gx * at[0] + gy * at[1] + gz * at[2]);
}

/// `sloped_at` of each point of the first `groups`. It takes three short loops, since in one each
/// load would wait on a long chain of results.
HWY_INLINE void sloped_at_each(const SlopedView volume, const Groups<Points>& at, int groups,
                               Groups<Terms>& out) {
  const Int3 size = volume.size;
  // NOLINTBEGIN(*-member-init): each array is filled before it is read.
  Groups<Points> fractions;
  Groups<EightInts> firsts;
  Groups<Pairs> pairs;
  // NOLINTEND(*-member-init)
  for (int group = 0; group < groups; ++group) {
    const auto below = [&](int axis, int count) __attribute__((always_inline)) {
      const Eight place = at[group][axis];
      const EightInts whole =
          __builtin_convertvector(least(place, all(static_cast<float>(count - 2))), EightInts);
      fractions[group][axis] = place - __builtin_convertvector(whole, Eight);
      return whole;
    };
    firsts[group] = (below(2, size.z) * size.y + below(1, size.y)) * size.x + below(0, size.x);
  }
  const std::int64_t plane = std::int64_t{size.x} * size.y;
  for (int group = 0; group < groups; ++group) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < 8; ++i) {
      const SlopedVoxel* first = volume.data + lane<std::int32_t>(firsts[group], i);
      const auto fy = lane<float>(fractions[group][1], i);
      const auto v00 = load<Eight>(first);
      const auto v01 = load<Eight>(first + plane);
      const Eight front = v00 + fy * (load<Eight>(first + size.x) - v00);
      const Eight back = v01 + fy * (load<Eight>(first + plane + size.x) - v01);
      pairs[group][i] = front + lane<float>(fractions[group][2], i) * (back - front);
    }
  }
  for (int group = 0; group < groups; ++group) {
    blend_along_x(pairs[group], fractions[group][0], at[group], out[group]);
  }
}

HWY_INLINE Eight shares_in_part(const BlockFitJob& job, const Points& at) {
  Eight shares{};
#pragma GCC unroll 1
  for (int i = 0; i < 8; ++i) {
    shares[i] = job.share_in_part({at[0][i], at[1][i], at[2][i]});
  }
  return shares;
}

/// `BlockFitJob::moments`, two rows at a time. A block that the border cuts is taken from a whole
/// one, whose other voxels count for nothing.
BlockFitJob::Moments moments_of(const BlockFitJob& job, const BlockFitJob::Pose& pose,
                                const BlockFitJob::Block& block) {
  constexpr Eight kX{0, 1, 2, 3, 0, 1, 2, 3};
  constexpr Eight kY{0, 0, 0, 0, 1, 1, 1, 1};
  const Int3 size = job.size;
  const Window window = pose.window;
  const Int3 corner{std::min(block.low.x, size.x - kBlockEdge),
                    std::min(block.low.y, size.y - kBlockEdge), block.low.z};
  const Float3 low = to_float(block.low - corner);
  const Float3 high = to_float(block.high - corner);
  const int groups = 2 * (block.high.z - block.low.z);
  // NOLINTBEGIN(*-member-init): each array is filled before it is read.
  Groups<Eight> weights;
  Groups<Points> places;
  Groups<Terms> terms;
  // NOLINTEND(*-member-init)
  for (int group = 0; group < groups; ++group) {
    const Int3 first = corner + Int3{0, group % 2 * 2, group / 2};
    Points at = mapped(pose.reference_from_frame, first, kX, kY);
    Eight weight = clamped(bring_within(job.reference.size, at) - 0.5F, 0, 1);
    const auto rows_of = [&](const float* voxels) __attribute__((always_inline)) {
      const float* row = voxels + flat_index(first, size);
      return __builtin_shufflevector(load<Quad>(row), load<Quad>(row + size.x), 0, 1, 2, 3, 4, 5, 6,
                                     7);
    };
    if (job.measured != nullptr) {
      weight *= clamped(2 * rows_of(job.measured) - 1, 0, 1);
    }
    if (job.part.volume.data != nullptr) [[unlikely]] {
      weight *= shares_in_part(job, at);
    }
    const Eight y = kY + static_cast<float>(group % 2 * 2);
    weights[group] =
        ((kX >= low.x) & (kX < high.x) & (y >= low.y) & (y < high.y)) ? weight : all(0);
    places[group] = at;
    terms[group][4] =
        (clamped(rows_of(pose.frame), window.low, window.high) - window.origin) * window.gain;
  }
  sloped_at_each(job.reference, places, groups, terms);
  Eight counts{};
  Terms firsts{};
  for (int group = 0; group < groups; ++group) {
    counts += weights[group];
    for (int i = 0; i < 5; ++i) {
      firsts[i] += weights[group] * terms[group][i];
    }
  }
  const Quad last = totals(firsts[4], counts, Eight{}, Eight{});
  const float count = last[1];
  if (!(count > 0)) {
    return {};
  }
  const Quad means = totals(firsts[0], firsts[1], firsts[2], firsts[3]) / count;
  const std::array mean{means[0], means[1], means[2], means[3], last[0] / count};
  std::array<Terms, 5> products{};  // The lower triangle.
  for (int group = 0; group < groups; ++group) {
    Terms centred;  // NOLINT(*-member-init): filled next.
#pragma GCC unroll 5
    for (int i = 0; i < 5; ++i) {
      centred[i] = terms[group][i] - mean[i];
#pragma GCC unroll 5
      for (int j = 0; j <= i; ++j) {
        products[i][j] += weights[group] * centred[i] * centred[j];
      }
    }
  }
  const auto& [x, y, z, r, f] = products;
  const Quad a = totals(x[0], y[0], z[0], y[1]);
  const Quad b = totals(z[1], z[2], f[4], Eight{});
  const Quad rq = totals(r[0], r[1], r[2], r[3]);
  return {count,
          b[2],
          totals(f[0], f[1], f[2], f[3]),
          Quad{a[0], a[1], a[2], rq[0]},
          Quad{a[1], a[3], b[0], rq[1]},
          Quad{a[2], b[0], b[1], rq[2]},
          rq};
}

BlockSums block_fit(const BlockFitJob& job, const BlockFitJob::Pose& pose, Range items) {
  BlockFitJob::Accumulator accumulator;
  for (std::int64_t item = items.begin; item < items.end; ++item) {
    if (const BlockFitJob::Block block = job.block(pose, item); block.counts) {
      accumulator.add(job, pose, block, moments_of(job, pose, block));
    }
  }
  return accumulator.sums();
}

void slopes(const SlopesJob& given, Range rows) {
  const SlopesJob job = given;  // Its own stores are then known not to change it.
  const Int3 size = job.size;
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const Int3 start = cell_at(row * size.x, size);
    const Difference y = difference_at(start.y, size.y);
    const Difference z = difference_at(start.z, size.z);
#pragma GCC ivdep
    for (int x = 2; x < size.x - 2; ++x) {
      job.put(row * size.x + x, {x, start.y, start.z}, {Difference{}, y, z});
    }
    for (const int x : {0, 1, size.x - 2, size.x - 1}) {
      job.put(row * size.x + x, {x, start.y, start.z}, {difference_at(x, size.x), y, z});
    }
  }
}

void average(const AverageJob& given, Range rows) {
  const AverageJob job = given;
  // NOLINTBEGIN(*-member-init): each array is filled before it is read.
  Groups<Points> places;
  Groups<Eight> depths;
  Groups<Terms> terms;
  // NOLINTEND(*-member-init)
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    for (Int3 cell = cell_at(row * job.size.x, job.size); cell.x < job.size.x;
         cell.x += 8 * kGroups) {
      const int count = std::min(8 * kGroups, job.size.x - cell.x);
      const int groups = (count + 7) / 8;
      for (int group = 0; group < groups; ++group) {
        places[group] = mapped(job.frame_from_mean, cell + Int3{8 * group, 0, 0},
                               Eight{0, 1, 2, 3, 4, 5, 6, 7}, Eight{});
        depths[group] = bring_within(job.frame.size, places[group]);
      }
      sloped_at_each(job.frame, places, groups, terms);
      Groups<Eight> values;  // NOLINT(*-member-init): filled next.
      for (int group = 0; group < groups; ++group) {
        values[group] = terms[group][3];
      }
      const std::int64_t first = row * job.size.x + cell.x;
#pragma GCC ivdep
      for (int i = 0; i < count; ++i) {
        job.put(first + i, lane<float>(depths, i), lane<float>(values, i));
      }
    }
  }
}

}  // namespace

BlockLoops block_loops() {  // NOLINT(misc-use-internal-linkage): simd.cpp declares it.
  return {.slopes = slopes, .average = average, .fit = block_fit};
}

}  // namespace ninefold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
