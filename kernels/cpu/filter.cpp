// Separable filters, with all three passes made on a strip while it is in the cache. Highway
// compiles this file once for each instruction set.

#include <algorithm>

#include "kernels/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/filter.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ninefold::cpu::HWY_NAMESPACE {
namespace {

// NOLINTBEGIN(*-avoid-c-arrays): a template argument would lose the vectors' attribute.

namespace hn = hwy::HWY_NAMESPACE;

/// Eight floats: a voxel's channels, or eight voxels of a row or a column.
using Eight = Feature;
constexpr int kEight = kFeatureFloats;

HWY_INLINE void transpose(Channels (&v)[kEight]) {
  Channels pairs[kEight];
  Channels fours[kEight];
  for (int i = 0; i < kEight; i += 2) {
    pairs[i] = __builtin_shufflevector(v[i], v[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    pairs[i + 1] = __builtin_shufflevector(v[i], v[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
  for (int i = 0; i < 4; ++i) {
    const int from = i / 2 * 4 + i % 2;
    fours[2 * i] = __builtin_shufflevector(pairs[from], pairs[from + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    fours[2 * i + 1] =
        __builtin_shufflevector(pairs[from], pairs[from + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
  for (int i = 0; i < 4; ++i) {
    v[i] = __builtin_shufflevector(fours[i], fours[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    v[i + 4] = __builtin_shufflevector(fours[i], fours[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
}

/// to[k * to_step] = the k-th floats of from[0], from[from_step], and so on.
HWY_INLINE void transpose(const Eight* from, std::int64_t from_step, Eight* to,
                          std::int64_t to_step) {
  Channels v[kEight];
  for (int k = 0; k < kEight; ++k) {
    v[k] = channels_of(from[k * from_step]);
  }
  transpose(v);
  for (int k = 0; k < kEight; ++k) {
    store(v[k], to[k * to_step]);
  }
}

/// Output `i` of the taps, where `line(input)` gives `length` vectors, a multiple of four.
template <class Line>
HWY_INLINE void across(const Taps& taps, std::int64_t i, const Line& line, std::int64_t length,
                       std::vector<const Eight*>& lines, Eight* out) {
  lines.resize(taps.width);
  for (int k = 0; k < taps.width; ++k) {
    lines[k] = line(taps.first[i] + k);
  }
  const float* weights = &taps.weights[i * taps.width];
  const std::span<const Eight* const> sources = lines;
  const hn::ScalableTag<float> floats;
  constexpr std::int64_t kLanes = hn::MaxLanes(floats);
  const auto add_up = [&]<int Count>(std::int64_t at) HWY_ATTR {
    hn::Vec<decltype(floats)> sums[Count];  // Several hide the additions' latency.
    for (auto& sum : sums) {
      sum = hn::Zero(floats);
    }
    for (std::size_t k = 0; k < sources.size(); ++k) {
      const float* in = reinterpret_cast<const float*>(sources[k]) + at;
      for (int v = 0; v < Count; ++v) {
        sums[v] =
            hn::MulAdd(hn::Set(floats, weights[k]), hn::LoadU(floats, in + v * kLanes), sums[v]);
      }
    }
    for (int v = 0; v < Count; ++v) {
      hn::StoreU(sums[v], floats, reinterpret_cast<float*>(out) + at + v * kLanes);
    }
  };
  std::int64_t at = 0;
  for (; at + 8 * kLanes <= length * kEight; at += 8 * kLanes) {
    add_up.template operator()<8>(at);
  }
  for (; at < length * kEight; at += 4L * kEight) {
    add_up.template operator()<4L * kEight / kLanes>(at);
  }
}

/// Gives `take(i, sum)` each output of the taps, over vectors that begin at their first input.
template <class Take>
HWY_INLINE void along(const Taps& taps, const Eight* in, const Take& take) {
  const int width = taps.width;
  const std::span<const int> first = taps.first;
  constexpr std::size_t kAtOnce = 4;  // Several hide the additions' latency.
  for (std::size_t begin = 0; begin < first.size(); begin += kAtOnce) {
    const auto output = [&](std::size_t j) { return std::min(begin + j, first.size() - 1); };
    std::array<const Eight*, kAtOnce> from{};
    std::array<const float*, kAtOnce> weights{};
    for (std::size_t j = 0; j < kAtOnce; ++j) {
      from[j] = in + (first[output(j)] - first[0]);
      weights[j] = &taps.weights[output(j) * width];
    }
    Channels sums[kAtOnce]{};
    for (int k = 0; k < width; ++k) {
      for (std::size_t j = 0; j < kAtOnce; ++j) {
        sums[j] += weights[j][k] * channels_of(from[j][k]);
      }
    }
    for (std::size_t j = 0; j < kAtOnce; ++j) {
      take(output(j), sums[j]);
    }
  }
}

/// The passes along y and z. `read(y, z, row)` fills an input row of `length` vectors, and
/// `finish(z, rows)` is given each output plane's rows, with room for at least eight.
template <class Read, class Finish>
HWY_INLINE void through_planes(const VolumeTaps& taps, const Strip& strip, std::int64_t length,
                               const Read& read, const Finish& finish) {
  const auto& [x, y, z] = taps;
  const std::int64_t rows = strip.rows.end - strip.rows.begin;
  const std::int64_t plane = rows * length;
  // Each holds the latest rows or planes, as many as one output needs.
  std::vector<Eight> inputs(y.width * length);
  std::vector<Eight> planes(z.width * plane);
  std::vector<Eight> outputs(std::max<std::int64_t>(rows, kEight) * length);
  std::vector<const Eight*> lines;
  const auto input_row = [&](int at) { return &inputs[at % y.width * length]; };
  const auto input_plane = [&](int at) { return &planes[at % z.width * plane]; };
  int next_z = 0;
  for (std::int64_t k = strip.planes.begin; k < strip.planes.end; ++k) {
    for (next_z = std::max(next_z, z.first[k]); next_z < z.first[k] + z.width; ++next_z) {
      int next_y = 0;
      for (std::int64_t j = strip.rows.begin; j < strip.rows.end; ++j) {
        for (next_y = std::max(next_y, y.first[j]); next_y < y.first[j] + y.width; ++next_y) {
          read(next_y, next_z, input_row(next_y));
        }
        across(y, j, input_row, length, lines,
               input_plane(next_z) + (j - strip.rows.begin) * length);
      }
    }
    across(z, k, input_plane, plane, lines, outputs.data());
    finish(k, outputs.data());
  }
}

/// The strip has up to eight rows. Along x they go side by side, one to a lane.
void filter_volume(const FilterJob& job, const VolumeTaps& taps, const Strip& strip) {
  const Int3 size = filtered_size(taps);
  const int reach = taps[0].reach();
  const std::int64_t length = 4 * divide_up(reach, 4L * kEight);
  const std::int64_t groups = divide_up(size.x, kEight);
  std::vector<Eight> columns(length * kEight);
  std::vector<Eight> sums(groups * kEight);
  std::vector<Eight> rows(groups * kEight);
  const Window window = job.window;
  const bool is_windowed = window != Window{};
  const auto read = [&](int y, int z, Eight* row) {
    const float* HWY_RESTRICT in = job.in.data + flat_index({taps[0].first[0], y, z}, job.in.size);
    auto* HWY_RESTRICT out = reinterpret_cast<float*>(row);
    if (z + 1 < job.in.size.z) {  // Rows are too short for the hardware to see the next plane come.
      for (int x = 0; x < reach; x += 2 * kEight) {
        __builtin_prefetch(in + flat_index({x, 0, 1}, job.in.size), 0, 2);
      }
    }
    if (!is_windowed) {
      std::copy_n(in, reach, out);
      return;
    }
    for (int x = 0; x < reach; ++x) {
      out[x] = windowed(in[x], window);
    }
  };
  through_planes(taps, strip, length, read, [&](std::int64_t z, const Eight* in) {
    for (std::int64_t i = 0; i * kEight < reach; ++i) {
      transpose(in + i, length, &columns[i * kEight], 1);
    }
    along(taps[0], columns.data(), [&](std::size_t i, Channels sum) { store(sum, sums[i]); });
    for (std::int64_t i = 0; i < groups; ++i) {
      transpose(&sums[i * kEight], 1, &rows[i], groups);
    }
    for (std::int64_t y = strip.rows.begin; y < strip.rows.end; ++y) {
      __builtin_memcpy(job.out + (z * size.y + y) * size.x, &rows[(y - strip.rows.begin) * groups],
                       size.x * sizeof(float));
    }
  });
}

HWY_FLATTEN void probe(const OrientJob& job, Range probes, Float3* out) {
  for (std::int64_t i = probes.begin; i < probes.end; ++i) {
    out[i] = job.probe(static_cast<int>(i));
  }
}

/// Along y and z a row holds one channel after another. Along x, a voxel's channels are one vector.
void filter_features(const OrientJob& shared, float faint, const VolumeTaps& taps,
                     const Strip& strip) {
  const OrientJob job = shared;  // A copy, which the stores cannot alias.
  const Int3 in = job.image.size;
  const Int3 size = filtered_size(taps);
  const std::int64_t groups = divide_up(in.x, kEight);
  const std::int64_t length = 4 * divide_up(kChannels * groups, 4);
  std::vector<float> padded(in.x + 2);
  std::vector<Eight> voxels(groups * kEight);
  const auto read = [&](int y, int z, Eight* row) {
    const auto line = [&](int dy, int dz) {
      return job.image.data +
             flat_index({0, clamp_to(y + dy, 0, in.y - 1), clamp_to(z + dz, 0, in.z - 1)}, in);
    };
    const std::array<const float*, 5> lines{padded.data(), line(-1, 0), line(1, 0), line(0, -1),
                                            line(0, 1)};
    std::copy_n(line(0, 0), in.x, padded.begin() + 1);
    padded.front() = padded[1];
    padded.back() = padded[in.x];
    auto* out = reinterpret_cast<float*>(row);
    const std::int64_t step = groups * kEight;
    const auto orient = [&](int begin, int count) HWY_ATTR {
      NINEFOLD_LANES
      for (int x = begin; x < begin + count; ++x) {
        const std::array<float, kChannels> q = job.channels(
            {lines[0][x + 2] - lines[0][x], lines[2][x] - lines[1][x], lines[4][x] - lines[3][x]},
            faint);
        for (int c = 0; c < kChannels; ++c) {
          out[c * step + x] = q[c];
        }
      }
    };
    // The last run overlaps the one before, and so needs no slow end.
    constexpr int kRun = 16;
    orient(0, in.x < kRun ? in.x : in.x / kRun * kRun);
    if (in.x > kRun) {
      orient(in.x - kRun, kRun);
    }
    for (int x = 0; job.mask.volume.data != nullptr && x < in.x; ++x) {
      for (int c = admits(job.mask, to_float({x, y, z})) ? kChannels : 0; c < kChannels; ++c) {
        out[c * step + x] = 0;
      }
    }
  };
  through_planes(taps, strip, length, read, [&](std::int64_t z, const Eight* row) {
    for (std::int64_t y = strip.rows.begin; y < strip.rows.end; ++y, row += length) {
      for (std::int64_t i = 0; i < groups; ++i) {
        Channels v[kEight]{};
        for (int c = 0; c < kChannels; ++c) {
          v[c] = channels_of(row[c * groups + i]);
        }
        transpose(v);
        for (int k = 0; k < kEight; ++k) {
          store(v[k], voxels[i * kEight + k]);
        }
      }
      Feature* out = job.out + (z * size.y + y) * size.x;
      along(taps[0], &voxels[taps[0].first[0]], [&](std::size_t i, Channels sum) {
        Channels energy = sum * sum;  // The last three are zeros.
        energy += __builtin_shufflevector(energy, energy, 4, 5, 6, 7, 0, 1, 2, 3);
        energy += __builtin_shufflevector(energy, energy, 2, 3, 0, 1, 6, 7, 4, 5);
        energy += __builtin_shufflevector(energy, energy, 1, 0, 3, 2, 5, 4, 7, 6);
        store(__builtin_shufflevector(sum, energy, 0, 1, 2, 3, 4, 8 + kEnergy, 6, 7), out[i]);
      });
    }
  });
}

// NOLINTEND(*-avoid-c-arrays)

}  // namespace

FilterLoops filter_loops() {  // NOLINT(misc-use-internal-linkage): simd.cpp declares it.
  return {.volume = filter_volume, .probe = probe, .features = filter_features};
}

}  // namespace ninefold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
