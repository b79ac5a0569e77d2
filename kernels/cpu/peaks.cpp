#include "kernels/cpu/peaks.h"

#include <oneapi/tbb/enumerable_thread_specific.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <span>

namespace ninefold::cpu {
namespace {

/// One thread's best peaks. Once it has `room` of them, anything lower is skipped unexamined.
class Best {
 public:
  explicit Best(float floor) : bar_(std::nextafter(floor, std::numeric_limits<float>::max())) {}

  [[nodiscard]] float bar() const { return bar_; }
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

/// The cell of each column, where the box has cells left out.
std::vector<Int3> cells_of_columns(const FitnessView& fitness) {
  std::vector<Int3> cells;
  for (std::int64_t i = 0; fitness.column_of_cell != nullptr && i < cell_count(fitness.box); ++i) {
    if (fitness.column_of_cell[i] >= 0) {
      cells.push_back(cell_at(i, fitness.box));
    }
  }
  return cells;
}

std::vector<float> gaps_after(const FitnessView& fitness, const std::vector<Int3>& cells) {
  std::vector<float> gaps(fitness.column_count);
  for (std::int64_t i = 0; i < fitness.column_count; ++i) {
    const Int3 cell = cells.empty() ? cell_at(i, fitness.box) : cells[i];
    gaps[i] = fitness.column_at(cell + Int3{1, 0, 0}) < 0 ? INFINITY : 0;
  }
  return gaps;
}

}  // namespace

void find_maxima(const MaximaJob& job, std::int64_t begin, std::int64_t end) {
  if (job.stride == 1) {  // Along memory, one way or the other, so that the loops vectorise.
    std::copy(job.scores + begin, job.scores + end, job.out + begin);
    for (std::int64_t j = 1; j < job.length; ++j) {
      std::transform(job.out + begin, job.out + end, job.scores + j * job.step + begin,
                     job.out + begin,
                     [](float best, float score) { return score > best ? score : best; });
    }
    return;
  }
  for (std::int64_t i = begin; i < end; ++i) {
    const float* scores = job.scores + i * job.stride;
    float best = scores[0];
#pragma omp simd reduction(max : best)
    for (std::int64_t j = 1; j < job.length; ++j) {
      best = scores[j * job.step] > best ? scores[j * job.step] : best;
    }
    job.out[i] = best;
  }
}

std::vector<PeakKey> find_peaks(const HostThreads& host, const PeakJob& job, Sift sift) {
  const FitnessView& fitness = job.fitness;
  const std::vector<Int3> cells = cells_of_columns(fitness);
  const std::vector<float> gaps = gaps_after(fitness, cells);
  const std::int64_t pieces = divide_up(fitness.column_count, Sieve::kLength);
  tbb::enumerable_thread_specific<Best> found(job.floor);
  const auto search = [&](Range range) {
    Best& best = found.local();
    Sieve::Passed passed{};
    for (std::int64_t piece = range.begin; piece < range.end; ++piece) {
      const Sieve sieve{fitness,
                        gaps.data(),
                        cells.empty() ? nullptr : cells.data(),
                        piece / pieces,
                        piece % pieces * Sieve::kLength,
                        best.bar()};
      for (const int column : std::span(passed).first(sift(sieve, passed))) {
        if (const Int3 cell = sieve.cell_of(column);
            contains(job.end - job.begin, cell - job.begin)) {
          best.add(key_at(fitness, sieve.row, cell), job.room);
        }
      }
    }
  };
  host.share(fitness.row_count() * pieces, search);
  std::vector<PeakKey> keys;
  for (const Best& best : found) {
    keys.insert(keys.end(), best.keys().begin(), best.keys().end());
  }
  std::ranges::sort(keys, std::greater());
  keys.resize(std::min(std::ssize(keys), job.room));
  return keys;
}

}  // namespace ninefold::cpu
