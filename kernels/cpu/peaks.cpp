#include "kernels/cpu/peaks.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/enumerable_thread_specific.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

namespace ninefold::cpu {
namespace {

/// One thread's best peaks. Once it has `room` of them, anything lower is skipped unexamined.
class Best {
 public:
  explicit Best(float floor) : bar_(std::nextafter(floor, std::numeric_limits<float>::max())) {}

  [[nodiscard]] bool could_take(float score) const { return score >= bar_; }
  [[nodiscard]] const std::vector<PeakKey>& keys() const { return keys_; }

  void add(PeakKey key, std::int64_t room) {
    if (key != 0) {
      keys_.push_back(key);
    }
    if (std::ssize(keys_) == 2 * room) {
      std::ranges::nth_element(keys_, keys_.begin() + room - 1, std::greater());
      keys_.resize(room);
      bar_ = score_of(keys_.back());
    }
  }

 private:
  std::vector<PeakKey> keys_;
  float bar_;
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

/// The cell of each column, where the box has cells left out.
std::vector<std::int32_t> cells_of_columns(const FitnessView& fitness) {
  std::vector<std::int32_t> cells;
  for (std::int32_t cell = 0; fitness.column_of_cell != nullptr && cell < cell_count(fitness.box);
       ++cell) {
    if (fitness.column_of_cell[cell] >= 0) {
      cells.push_back(cell);
    }
  }
  return cells;
}

}  // namespace

std::vector<PeakKey> find_peaks(const PeakJob& job) {
  const FitnessView& fitness = job.fitness;
  const std::vector<std::int32_t> cells = cells_of_columns(fitness);
  tbb::enumerable_thread_specific<Best> found(job.floor);
  const auto search = [&](const tbb::blocked_range<std::int64_t>& range) {
    Best& best = found.local();
    for (std::int64_t i = range.begin(); i < range.end(); ++i) {
      if (best.could_take(fitness.scores[i])) {
        const std::int64_t column = i % fitness.column_count;
        const Int3 cell = cell_at(cells.empty() ? column : cells[column], fitness.box);
        if (contains(job.end - job.begin, cell - job.begin)) {
          best.add(examine(fitness, i / fitness.column_count, cell, column), job.room);
        }
      }
    }
  };
  tbb::parallel_for(tbb::blocked_range<std::int64_t>(0, fitness.row_count() * fitness.column_count),
                    search);
  std::vector<PeakKey> keys;
  for (const Best& best : found) {
    keys.insert(keys.end(), best.keys().begin(), best.keys().end());
  }
  std::ranges::sort(keys, std::greater());
  keys.resize(std::min(std::ssize(keys), job.room));
  return keys;
}

}  // namespace ninefold::cpu
