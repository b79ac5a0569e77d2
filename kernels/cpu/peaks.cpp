#include "kernels/cpu/peaks.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/enumerable_thread_specific.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <functional>
#include <limits>

namespace ninefold::cpu {
namespace {

/// One thread's best peaks. Once it has `room` of them, anything lower is skipped unexamined.
class Best {
 public:
  [[nodiscard]] bool could_take(float score) const { return score >= bar_; }
  [[nodiscard]] const std::vector<PeakKey>& keys() const { return keys_; }

  void add(PeakKey key, std::int64_t room) {
    keys_.push_back(key);
    if (std::ssize(keys_) == 2 * room) {
      std::ranges::nth_element(keys_, keys_.begin() + room - 1, std::greater());
      keys_.resize(room);
      bar_ = score_of(keys_.back());
    }
  }

 private:
  std::vector<PeakKey> keys_;
  float bar_ = -std::numeric_limits<float>::infinity();
};

PeakKey examine(const FitnessView& fitness, std::int64_t row, Int3 cell, std::int64_t column) {
  const float* scores = fitness.scores + row * fitness.column_count;
  bool tied = false;
  for (int i = 0; i < 27; ++i) {
    const std::int64_t next = fitness.column_at(cell + Int3{i % 3 - 1, i / 3 % 3 - 1, i / 9 - 1});
    if (next < 0 || next == column) {
      continue;
    }
    if (next < column ? scores[next] >= scores[column] : scores[next] > scores[column]) {
      return 0;
    }
    tied = tied || scores[next] == scores[column];
  }
  return key_if_peak(fitness, row, column, tied);
}

void search_plane(const PeakJob& job, std::int64_t row, int z, Best& best) {
  const float* scores = job.fitness.scores + row * job.fitness.column_count;
  for (int y = job.begin.y; y < job.end.y; ++y) {
    for (int x = job.begin.x; x < job.end.x; ++x) {
      const std::int64_t column = job.fitness.column_at({x, y, z});
      if (column >= 0 && best.could_take(scores[column]) && scores[column] > job.floor) {
        if (const PeakKey key = examine(job.fitness, row, {x, y, z}, column); key != 0) {
          best.add(key, job.room);
        }
      }
    }
  }
}

}  // namespace

std::vector<PeakKey> find_peaks(const PeakJob& job) {
  const std::int64_t planes = job.end.z - job.begin.z;
  tbb::enumerable_thread_specific<Best> found;
  tbb::parallel_for(tbb::blocked_range<std::int64_t>(0, job.fitness.row_count() * planes),
                    [&](const auto& range) {
                      Best& best = found.local();
                      for (std::int64_t i = range.begin(); i < range.end(); ++i) {
                        search_plane(job, i / planes, job.begin.z + static_cast<int>(i % planes),
                                     best);
                      }
                    });
  std::vector<PeakKey> keys;
  for (const Best& best : found) {
    keys.insert(keys.end(), best.keys().begin(), best.keys().end());
  }
  std::ranges::sort(keys, std::greater());
  keys.resize(std::min(std::ssize(keys), job.room));
  return keys;
}

}  // namespace ninefold::cpu
