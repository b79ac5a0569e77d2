// The inner loops that read features. Highway compiles this file once for each instruction set.

#include <algorithm>

#include "kernels/cpu/feature_run.h"
#include "kernels/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/features.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ninefold::cpu::HWY_NAMESPACE {
namespace {

constexpr int kRun = FeatureRun::kLength;
constexpr int kAhead = 8;  // Features outgrow the caches.

int run_length(std::int64_t begin, std::int64_t end) {
  return static_cast<int>(std::min<std::int64_t>(kRun, end - begin));
}

/// Calls `take(i)` for each of a run's points, once its voxels are on their way.
template <class Take>
HWY_INLINE void each_fetched(const FeatureRun& run, int count, const Take& take) {
  for (int i = -kAhead; i < count; ++i) {
    if (i + kAhead < count) {
      run.prefetch(i + kAhead);
    }
    if (i >= 0) {
      take(i);
    }
  }
}

OrientationJob::Sums orientation(const OrientationJob& job, const OrientationJob::Pose& pose,
                                 Range items) {
  const Affine3f index_from_point = pose.index_from_point;
  OrientationJob::Accumulator accumulator;
  FeatureRun run(job.other);
  // NOLINTBEGIN(*-member-init): each is filled before it is read.
  Vectors<kRun> places;
  std::array<OrientationJob::Terms, kRun> terms;
  // NOLINTEND(*-member-init)
  for (std::int64_t begin = items.begin; begin < items.end; begin += kRun) {
    const FeaturePoint* points = job.points + begin;
    const int count = run_length(begin, items.end);
    for (int i = 0; i < count; ++i) {
      places.set(i, points[i].at);
    }
    for (int i = 0; i < count; ++i) {
      run.set(i, index_from_point * places[i], pose.counts(places[i]));
    }
    each_fetched(run, count, [&](int i) {
      terms[i] = run.is_empty(i) ? OrientationJob::Terms{}
                                 : accumulator.add_products(pose, points[i], run[i]);
    });
    for (int i = 0; i < count; ++i) {
      accumulator.add_terms(terms[i], places[i]);
    }
  }
  return accumulator.sums();
}

void scatter(const ScatterFeaturesJob& job, Range places) {
  FeatureRun run(job.features);
  std::array<Scatter::Place, kRun> found;
  for (std::int64_t begin = places.begin; begin < places.end; begin += kRun) {
    const int count = run_length(begin, places.end);
    for (int i = 0; i < count; ++i) {
      found[i] = job.places[begin + i];
    }
    for (int i = 0; i < count; ++i) {
      run.set(i, job.index_from_point * found[i].point, found[i].is_used);
    }
    each_fetched(run, count, [&](int i) { job.put(begin + i, found[i].point, run[i].value); });
  }
}

void sample(const SampleFeaturesJob& shared, Range rows) {
  const SampleFeaturesJob job = shared;  // A copy, which the stores cannot alias.
  FeatureRun run(job.features);
  const int width = job.size.x;
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    for (Int3 first = cell_at(row * width, job.size); first.x < width; first.x += kRun) {
      const int count = run_length(first.x, width);
      // In whole vectors, so that a node has the same bits wherever its run begins.
      for (int begin = 0; begin < count; begin += 16) {
        for (int i = begin; i < begin + 16; ++i) {
          run.set(i, job.place(first + Int3{i, 0, 0}));
        }
      }
      for (int i = 0; i < count; ++i) {
        store(run[i].value, job.out[row * width + first.x + i]);
      }
    }
  }
}

/// Lists the cell's nodes that count, and returns how many there are.
int fill_cell(const CellShiftJob& job, std::int64_t cell, std::span<CellNode> nodes) {
  const Int3 corner = job.corner_of(cell);
  std::array<Int3, kCellNodes> wanted;
  int total = 0;
  for (Int3 within; within.z < kCellSteps; ++within.z) {
    for (within.y = 0; within.y < kCellSteps; ++within.y) {
      for (within.x = 0; within.x < kCellSteps; ++within.x) {
        wanted[total] = corner + within;
        total += job.is_wanted(corner, within) ? 1 : 0;
      }
    }
  }
  FeatureRun run(job.probe);
  Int3 sum;
  int count = 0;
  for (int begin = 0; begin < total; begin += kRun) {
    for (int i = 0; i < run_length(begin, total); ++i) {
      run.set(i, job.probe_from_node * to_float(wanted[begin + i]));
    }
    each_fetched(run, run_length(begin, total), [&](int i) {
      if (const Channels q = run[i].value; q[kEnergy] > kLeastEnergy) {
        nodes[count++] = job.node_with(wanted[begin + i], q);
        sum = sum + wanted[begin + i];
      }
    });
  }
  job.out[cell].node_sum = sum;
  return job.out[cell].nodes = count;
}

void cell_shifts(const CellShiftJob& job, Range cells) {
  std::array<CellNode, kCellNodes> nodes;  // NOLINT(*-member-init): filled before it is read.
  for (std::int64_t cell = cells.begin; cell < cells.end; ++cell) {
    const int count = fill_cell(job, cell, nodes);
    for (int shift = 0; job.is_enough(count) && shift < kShiftCount; shift += kShiftSide) {
      job.score<kShiftSide>(nodes.data(), count, shift, job.out[cell]);
    }
  }
}

}  // namespace

FeatureLoops feature_loops() {  // NOLINT(misc-use-internal-linkage): simd.cpp declares it.
  return {
      .scatter = scatter, .sample = sample, .cell_shifts = cell_shifts, .orientation = orientation};
}

}  // namespace ninefold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
