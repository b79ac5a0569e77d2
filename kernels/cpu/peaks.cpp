#include "kernels/cpu/peaks.h"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/enumerable_thread_specific.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <span>

namespace ninefold::cpu {
namespace {

/// Rows are searched this many columns at a time.
constexpr int kPiece = 128;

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

/// Whether a neighbour across a face is higher: most are, and this is quicker than the whole rule.
bool is_on_slope(const FitnessView& fitness, const float* scores, Int3 cell, float score) {
  constexpr std::array<Int3, 6> kFaces{
      {{-1, 0, 0}, {1, 0, 0}, {0, -1, 0}, {0, 1, 0}, {0, 0, -1}, {0, 0, 1}}};
  return std::ranges::any_of(kFaces, [&](Int3 step) {
    const int next = fitness.column_at(cell + step);
    return next >= 0 && scores[next] > score;
  });
}

/// Lists the columns of a piece that reach the bar, their neighbours along x, and those in
/// dilation. All lie in the same order, and so are compared a vector at a time. Returns how many
/// there are.
int sift(const FitnessView& fitness, std::span<const float> gaps, std::int64_t row,
         std::int64_t first, float bar, std::array<int, kPiece>& passed) {
  const int count = static_cast<int>(std::min<std::int64_t>(kPiece, fitness.column_count - first));
  const float* scores = fitness.scores + row * fitness.column_count + first;
  int high = 0;
  for (int i = 0; i < count; ++i) {
    high += scores[i] >= bar ? 1 : 0;
  }
  if (high == 0) {
    return 0;
  }
  std::array<float, kPiece> rivals;  // NOLINT(*-member-init): filled next.
  rivals.fill(bar);
  const float* gap = gaps.data() + first;
  for (int i = 1; i + 1 < count; ++i) {
    const float before = scores[i - 1] - gap[i - 1];
    const float after = scores[i + 1] - gap[i];
    const float rival = before > after ? before : after;
    rivals[i] = rival > bar ? rival : bar;
  }
  const NeighbourView& dilations = fitness.dilations;
  const std::int64_t dilation = row % dilations.count;
  for (const int next : std::span(dilations.table + dilation * dilations.width, dilations.width)) {
    for (int i = 0; i < (next < 0 ? 0 : count); ++i) {
      const float rival = scores[(next - dilation) * fitness.column_count + i];
      rivals[i] = rival > rivals[i] ? rival : rivals[i];
    }
  }
  int length = 0;
  for (int i = 0; i < count; ++i) {
    passed[length] = i;
    length += scores[i] >= rivals[i] ? 1 : 0;
  }
  return length;
}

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

/// For each column, 0 if the next is its neighbour along x, and otherwise infinity.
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

std::vector<PeakKey> find_peaks(const PeakJob& job) {
  const FitnessView& fitness = job.fitness;
  const std::vector<Int3> cells = cells_of_columns(fitness);
  const std::vector<float> gaps = gaps_after(fitness, cells);
  const std::int64_t pieces = divide_up(fitness.column_count, kPiece);
  tbb::enumerable_thread_specific<Best> found(job.floor);
  const auto search = [&](const tbb::blocked_range<std::int64_t>& range) {
    Best& best = found.local();
    std::array<int, kPiece> passed{};
    for (std::int64_t piece = range.begin(); piece < range.end(); ++piece) {
      const std::int64_t row = piece / pieces;
      const std::int64_t first = piece % pieces * kPiece;
      const float* scores = fitness.scores + row * fitness.column_count;
      for (const int i :
           std::span(passed).first(sift(fitness, gaps, row, first, best.bar(), passed))) {
        const Int3 cell = cells.empty() ? cell_at(first + i, fitness.box) : cells[first + i];
        if (!is_on_slope(fitness, scores, cell, scores[first + i]) &&
            contains(job.end - job.begin, cell - job.begin)) {
          best.add(key_at(fitness, row, cell), job.room);
        }
      }
    }
  };
  tbb::parallel_for(tbb::blocked_range<std::int64_t>(0, fitness.row_count() * pieces), search);
  std::vector<PeakKey> keys;
  for (const Best& best : found) {
    keys.insert(keys.end(), best.keys().begin(), best.keys().end());
  }
  std::ranges::sort(keys, std::greater());
  keys.resize(std::min(std::ssize(keys), job.room));
  return keys;
}

}  // namespace ninefold::cpu
