#include "pipeline/search/projections.h"

#include <algorithm>
#include <cfloat>

namespace ninefold {
namespace {

void project(Backend& backend, const GridShape& shape, const Tile& tile,
             const Buffer<float>& fitness, Projections& projections) {
  const std::int64_t rows = shape.row_count();
  const std::int64_t columns = std::ssize(tile.columns);
  const auto maxima = [&](const float* scores, std::int64_t stride, std::int64_t step,
                          std::int64_t length, std::int64_t count) {
    Buffer<float> out = backend.allocate<float>(count);
    backend.map(MaximaJob{scores, stride, step, length, count, out.data()});
    return out;
  };
  const std::vector<float> by_row =
      backend.download(maxima(fitness.data(), columns, 1, columns, rows));
  std::ranges::transform(by_row, projections.by_row, projections.by_row.begin(),
                         [](float a, float b) { return std::max(a, b); });
  // Over rotations first, which leaves enough columns to keep every thread busy.
  const std::int64_t plane = shape.dilations.count * columns;
  const Buffer<float> partial = maxima(fitness.data(), 1, plane, shape.rotations.count, plane);
  const std::vector<float> by_column =
      backend.download(maxima(partial.data(), 1, columns, shape.dilations.count, columns));
  for (std::int64_t i = 0; i < columns; ++i) {
    projections.by_cell[flat_index(tile.origin + tile.columns[i], shape.box)] = by_column[i];
  }
}

}  // namespace

Inspector projecting(Backend& backend, const GridShape& shape, Projections& projections) {
  projections = {std::vector<float>(shape.row_count(), -FLT_MAX),
                 std::vector<float>(cell_count(shape.box))};
  return [&](const Tile& tile, const Buffer<float>& fitness) {
    project(backend, shape, tile, fitness, projections);
  };
}

void draw_clouds(const Projections& projections, const GridShape& shape, const NodeViews& views,
                 Landscape& landscape) {
  const std::int64_t dilations = shape.dilations.count;
  for (std::int64_t i = 0; i < shape.rotations.count; ++i) {
    landscape.rotations.push_back({views.rotation_deg(i), -FLT_MAX});
  }
  for (std::int64_t i = 0; i < dilations; ++i) {
    landscape.scales.push_back({views.scale(i), -FLT_MAX});
  }
  for (std::int64_t row = 0; row < shape.row_count(); ++row) {
    for (Landscape::Node* node :
         {&landscape.rotations[row / dilations], &landscape.scales[row % dilations]}) {
      node->fitness = std::max(node->fitness, projections.by_row[row]);
    }
  }
  for (std::int64_t cell = 0; cell < cell_count(shape.box); ++cell) {
    if (shape.present.empty() || shape.present[cell]) {
      landscape.positions.push_back({views.position_mm(cell), projections.by_cell[cell]});
    }
  }
}

}  // namespace ninefold
