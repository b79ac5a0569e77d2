#include <numeric>
#include <tuple>

#include "kernels/peak_search.h"
#include "tests/support/backends.h"

namespace ninefold::testing {
namespace {

using Found = std::vector<std::pair<float, std::int64_t>>;  // Score, and index by [row][cell].

/// By definition: a plateau of equal neighbours with nothing higher beside it is one peak, at its
/// first cell.
Found reference_peaks(const GridShape& shape, const std::vector<float>& scores, std::size_t room) {
  const std::int64_t cells = cell_count(shape.box);
  const auto is_present = [&](std::int64_t i) {
    return shape.present.empty() || shape.present[i % cells];
  };
  const auto neighbours = [&](std::int64_t index) {
    const auto [rotation, dilation, cell] = split_index(index, shape.dilations.count, cells);
    std::vector<std::int64_t> list;
    for (int k = 0; k < 27; ++k) {
      const Int3 next = cell_at(cell, shape.box) + cell_at(k, {3, 3, 3}) - Int3{1, 1, 1};
      if (contains(shape.box, next) && is_present(flat_index(next, shape.box))) {
        list.push_back(index - cell + flat_index(next, shape.box));
      }
    }
    for (const auto& [set, node, stride] :
         {std::tuple(&shape.rotations, rotation, shape.dilations.count * cells),
          std::tuple(&shape.dilations, dilation, cells)}) {
      for (int k = 0; k < set->width; ++k) {
        if (const int next = set->table[node * set->width + k]; next >= 0) {
          list.push_back(index + (next - node) * stride);
        }
      }
    }
    return list;
  };
  Found peaks;
  std::vector<bool> seen(scores.size());
  for (std::int64_t first = 0; first < std::ssize(scores); ++first) {
    bool is_top = !seen[first] && is_present(first) && scores[first] > 0;
    std::vector<std::int64_t> plateau(is_top ? 1 : 0, first);
    for (std::size_t i = 0; i < plateau.size(); ++i) {
      for (const std::int64_t next : neighbours(plateau[i])) {
        is_top = is_top && scores[next] <= scores[first];
        if (scores[next] == scores[first] && !seen[next]) {
          seen[next] = true;
          plateau.push_back(next);
        }
      }
    }
    if (is_top) {
      peaks.emplace_back(scores[first], first);
    }
  }
  std::ranges::stable_sort(peaks, std::greater(), &Found::value_type::first);
  peaks.resize(std::min(peaks.size(), room));
  return peaks;
}

class Peaks : public OnBackend {
 protected:
  Found search(const GridShape& shape, const std::vector<float>& scores, std::int64_t room,
               std::int64_t budget = std::int64_t{1} << 30) {
    const std::int64_t cells = cell_count(shape.box);
    tiles_ = 0;
    const auto score = [&](const Tile& tile, float* fitness, const Tick&) {
      std::vector<float> part;
      for (std::int64_t row = 0; row < shape.row_count(); ++row) {
        for (const Int3 cell : tile.columns) {
          part.push_back(scores[row * cells + flat_index(tile.origin + cell, shape.box)]);
        }
      }
      // The maximum of one value is a copy.
      backend().map(MaximaJob{backend().upload(part).data(), 1, 0, 1, std::ssize(part), fitness});
      ++tiles_;
    };
    Found found;
    for (const Peak& peak : search_peaks(backend(), shape, {0, room, budget, 0, score, {}})) {
      found.emplace_back(peak.score,
                         (peak.node.rotation * shape.dilations.count + peak.node.dilation) * cells +
                             peak.node.translation);
    }
    return found;
  }

  static GridShape nine_axes() {
    GridShape shape{
        rotation_neighbours(cubic_rotations(1), 1.6), box_neighbours({2, 1, 2}), {9, 11, 7}, {}};
    for (const float chance : random_values(cell_count(shape.box), 1)) {
      shape.present.push_back(chance < 0.8F);
    }
    return shape;
  }

  int tiles_ = 0;
};
INSTANTIATE_TEST_SUITE_P(Kernels, Peaks, both_devices(), backend_label);

TEST_P(Peaks, FindsEveryMaximumOfABoxAtAwkwardSizes) {
  for (const Int3 box : {Int3{67, 19, 35}, Int3{1, 1, 1}, Int3{1, 301, 2}}) {
    const GridShape shape{{}, {}, box, {}};
    const std::vector<float> scores = random_values(cell_count(box), 2, 0.1F, 1);
    const Found found = search(shape, scores, 100000);
    EXPECT_FALSE(found.empty());
    EXPECT_EQ(found, reference_peaks(shape, scores, 100000));
  }
}

TEST_P(Peaks, KeepsTheBestOfVeryMany) {
  const GridShape shape{{}, {}, {131, 97, 101}, {}};
  const std::vector<float> scores = random_values(cell_count(shape.box), 7, 0.1F, 1);
  const Found all = reference_peaks(shape, scores, 100000);
  ASSERT_GT(all.size(), 45000);
  for (const int room : {1, 300, 5000, 45000}) {
    EXPECT_EQ(search(shape, scores, room), Found(all.begin(), all.begin() + room));
  }
}

TEST_P(Peaks, ComparesAcrossRotationAndDilationAndKeepsTheBest) {
  const GridShape shape = nine_axes();
  const std::vector<float> scores = random_values(shape.row_count() * cell_count(shape.box), 3, -1);
  const Found all = reference_peaks(shape, scores, 100000);
  ASSERT_GT(all.size(), 500);
  EXPECT_EQ(search(shape, scores, 100000), all);
  EXPECT_EQ(search(shape, scores, 17), Found(all.begin(), all.begin() + 17));
  EXPECT_EQ(tiles_, 1);
}

TEST_P(Peaks, StreamingGivesTheSamePeaks) {
  const GridShape shape = nine_axes();
  const std::vector<float> scores = random_values(shape.row_count() * cell_count(shape.box), 4, -1);
  for (const std::int64_t room : {29, 100000}) {
    EXPECT_EQ(search(shape, scores, room, 40000), reference_peaks(shape, scores, room));
    EXPECT_GT(tiles_, 4);
  }
}

TEST_P(Peaks, StreamingAFullBoxGivesTheSamePeaks) {
  const GridShape shape{{}, box_neighbours({3, 1, 1}), {37, 21, 43}, {}};
  const std::vector<float> scores = random_values(shape.row_count() * cell_count(shape.box), 8, -1);
  EXPECT_EQ(search(shape, scores, 100000, 120000), reference_peaks(shape, scores, 100000));
  EXPECT_GT(tiles_, 3);
}

TEST_P(Peaks, APlateauOfAnyShapeGivesOnePeak) {
  const GridShape shape = nine_axes();
  std::vector<float> scores = random_values(shape.row_count() * cell_count(shape.box), 5, 0, 40);
  for (float& score : scores) {
    score = std::floor(score);
  }
  for (const std::int64_t room : {11, 100000}) {
    EXPECT_EQ(search(shape, scores, room), reference_peaks(shape, scores, room));
  }
  std::ranges::fill(scores, 3.F);
  EXPECT_EQ(search({shape.rotations, shape.dilations, shape.box, {}}, scores, 10),
            (Found{{3.F, 0}}));
}

TEST_P(Peaks, NothingAtOrBelowTheFloorIsAPeak) {
  EXPECT_TRUE(search({{}, {}, {5, 4, 3}, {}}, random_values(60, 6, -1, 0), 10).empty());
}

TEST_P(Peaks, MaximaRunAlongAnyStride) {
  const Buffer<const float> scores = backend().upload<float>({1, 9, -3, 7, 2, -1});
  const Buffer<float> out = backend().allocate<float>(3);
  backend().map(MaximaJob{scores.data(), 1, 3, 2, 3, out.data()});
  EXPECT_EQ(backend().download(out), (std::vector<float>{7, 9, -1}));
}

}  // namespace
}  // namespace ninefold::testing
