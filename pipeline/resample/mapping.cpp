#include "pipeline/resample/mapping.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "ninefold/error.h"
#include "transforms/formatted.h"
#include "transforms/narrow.h"

namespace ninefold {
namespace {

/// Calls `visit(cell)` for one plane of a grid, in order.
template <typename Visit>
void for_each_in_plane(Int3 size, int z, const Visit& visit) {
  for (int y = 0; y < size.y; ++y) {
    for (int x = 0; x < size.x; ++x) {
      visit(Int3{x, y, z});
    }
  }
}

/// The places at which the field turns space over, unless it does so everywhere, as a mirror does.
/// It looks at the middle of each cell, and more closely at a spline, whose cells are wide.
std::int64_t count_folds(const FieldView& field) {
  const int per_cell = field.is_spline ? 4 : 1;
  const int rim = field.is_spline ? 1 : 0;
  const auto count = [&](int nodes) { return (nodes - 1 - (2 * rim)) * per_cell; };
  const Int3 places{count(field.size.x), count(field.size.y), count(field.size.z)};
  const Linear3f& trend = field.trend.linear;
  const float usual = spanned_volume(trend.x, trend.y, trend.z);
  const float step = 1 / static_cast<float>(per_cell);
  const float start = static_cast<float>(rim) + (step / 2);
  std::atomic<std::int64_t> folds = 0;
  tbb::parallel_for(0, places.z, [&](int z) {
    std::int64_t found = 0;
    for_each_in_plane(places, z, [&](Int3 place) {
      const auto seen = continued(field, Float3{start, start, start} + step * to_float(place));
      constexpr float kCollapsed = 1e-6F;
      found += std::copysign(1.0F, usual) * spanned_volume(seen.dx, seen.dy, seen.dz) > kCollapsed
                   ? 0
                   : 1;
    });
    folds += found;
  });
  return folds;
}

std::shared_ptr<const Float3> shared_vectors(std::vector<Float3> vectors) {
  const auto owner = std::make_shared<const std::vector<Float3>>(std::move(vectors));
  return {owner, owner->data()};
}

Field::Kind kind_for(const Grid& grid) {
  const Matrix3 axes = grid.world_from_index.linear().colwise().normalized();
  return axes.isUnitary(1e-4) ? Field::Kind::samples : Field::Kind::endless_samples;
}

}  // namespace

// About the grid's centre its axes are uncorrelated, so each is fitted alone.
Affine nearest_affine(const Size3& size, std::span<const Float3> values) {
  using Sums = Eigen::Matrix<double, 3, 4>;  // About each axis, and then the plain sum.
  const Int3 counts = narrow(size);
  const Vector3 centre = (widen(counts).array() - 1) / 2;
  std::vector<Sums> planes(counts.z, Sums::Zero());
  tbb::parallel_for(0, counts.z, [&](int z) {
    for (int y = 0; y < counts.y; ++y) {
      Vector3 sum = Vector3::Zero();
      Vector3 along = Vector3::Zero();
      for (double x = -centre.x();
           const Float3 value : values.subspan(flat_index({0, y, z}, counts), counts.x)) {
        sum += widen(value);
        along += x++ * widen(value);
      }
      planes[z].col(0) += along;
      planes[z].rightCols<3>() += sum * Eigen::RowVector3d(y - centre.y(), z - centre.z(), 1);
    }
  });
  const Sums means = std::accumulate(planes.begin(), planes.end(), Sums(Sums::Zero())) /
                     static_cast<double>(values.size());
  const Vector3 spreads = (widen(counts).array().square() - 1).max(1) / 12;
  const Matrix3 linear = means.leftCols<3>() * spreads.cwiseInverse().asDiagonal();
  return affine_from(linear, means.col(3) - linear * centre);
}

Field::Field(std::string name, const Size3& size, std::vector<Float3> shifts, Kind kind)
    : Field(std::move(name), size, shared_vectors(std::move(shifts)), Matrix3::Identity(), kind) {}

Field::Field(std::string name, const Size3& size, std::shared_ptr<const Float3> shifts,
             const Matrix3& nodes_from_shift, Kind kind)
    : name_(std::move(name)), shifts_(std::move(shifts)) {
  const Int3 counts = narrow(size);
  const std::span all(shifts_.get(), cell_count(counts));
  trend_ = affine_from(nodes_from_shift, Vector3::Zero()) * nearest_affine(size, all);
  // One shift that is not finite, or whose square is not, shows in the trend.
  const auto is_lost = [](Float3 shift) { return !std::isfinite(dot(shift, shift)); };
  constexpr double kFarthestTrend = 1e6;
  if (const auto lost =
          trend_.matrix().norm() < kFarthestTrend ? all.end() : std::ranges::find_if(all, is_lost);
      lost != all.end()) {
    const Int3 cell = cell_at(lost - all.begin(), counts);
    throw InputError(formatted(
        "{}: the field holds NaN or infinity, first at voxel ({}, {}, {}), so it does not say "
        "where that point goes. Make it again, or fill those voxels",
        name_, cell.x, cell.y, cell.z));
  }
  trend_.linear() += Matrix3::Identity();
  view_ = {shifts_.get(),
           counts,
           kind == Kind::spline,
           narrow(trend_),
           narrow(trend_.inverse()),
           narrow_linear(nodes_from_shift),
           kind == Kind::endless_samples};
}

double Field::reach() const {
  std::vector<float> farthest(view_.size.z);
  tbb::parallel_for(0, view_.size.z, [&](int z) {
    float squared = 0;
    for_each_in_plane(view_.size, z, [&](Int3 cell) {
      const Float3 shift = view_.nodes_from_shift * view_.shifts[flat_index(cell, view_.size)];
      const Float3 rest = to_float(cell) + shift - view_.trend * to_float(cell);
      squared = std::max(squared, dot(rest, rest));
    });
    farthest[z] = std::sqrt(squared);
  });
  return std::ranges::max(farthest);
}

void Field::require_no_folds() const {
  std::call_once(
      counted_, [this] { tbb::this_task_arena::isolate([this] { folds_ = count_folds(view_); }); });
  if (folds_ > 0) {
    refuse_inverse(formatted("it folds space over in {} places", folds_));
  }
}

void Field::refuse_inverse(const std::string& cause) const {
  throw InputError(
      formatted("{}: the field cannot be inverted: {}. Use the inverse that its maker wrote, or "
                "register again with a smoother warp",
                name_, cause));
}

Mapping::Mapping(std::string name, const Grid& grid, std::vector<Float3> vectors_mm,
                 Field::Kind kind)
    : first_(grid.world_from_index.inverse()),
      steps_{{std::make_shared<const Field>(std::move(name), grid.size,
                                            shared_vectors(std::move(vectors_mm)), first_.linear(),
                                            kind),
              false, grid.world_from_index}} {}

Mapping::Mapping(const Warp& warp)
    : first_(warp.grid().world_from_index.inverse()),
      steps_{
          {std::make_shared<const Field>(
               "the warp", warp.grid().size,
               std::shared_ptr<const Float3>(std::make_shared<Warp>(warp), vectors_of(warp).data()),
               first_.linear(), kind_for(warp.grid())),
           false, warp.grid().world_from_index}} {}

Mapping Mapping::undone_by(std::function<Mapping()> inverse) const {
  Mapping both = *this;
  both.steps_.at(0).undoing = std::async(std::launch::deferred, [make = std::move(inverse)] {
    // Or a waiting thread could take up a task that needs the same field.
    return tbb::this_task_arena::isolate([&] { return make().steps_.at(0).field; });
  });
  return both;
}

Affine Mapping::trend() const {
  Affine whole = first_;
  for (const auto& [field, inverse, then, undoing] : steps_) {
    whole = then * (inverse ? field->trend().inverse() : field->trend()) * whole;
  }
  return whole;
}

double Mapping::reach() const {
  const auto stretch = [](const Affine& map) { return map.linear().colwise().norm().maxCoeff(); };
  double whole = 0;
  Affine onwards = Affine::Identity();
  for (const auto& [field, inverse, then, undoing] : steps_ | std::views::reverse) {
    const Affine after = onwards * then;
    onwards = after * (inverse ? field->trend().inverse() : field->trend());
    whole += field->reach() * stretch(inverse ? onwards : after);
  }
  return whole;
}

std::optional<Grid> Mapping::own_grid() const {
  if (is_linear() || steps_.front().field->view().is_spline) {
    return std::nullopt;
  }
  const Int3 size = steps_.front().field->view().size;
  return Grid{{size.x, size.y, size.z}, first_.inverse()};
}

Mapping Mapping::inverse() const {
  Mapping back(first_.inverse());
  for (const Step& step : steps_) {
    Step undone{step.field, !step.inverse, back.first_};
    if (step.undoing.valid()) {
      undone = {step.undoing.get(), false, back.first_,
                std::async(std::launch::deferred, [field = step.field] { return field; })};
    }
    back.steps_.insert(back.steps_.begin(), undone);
    back.first_ = step.then.inverse();
  }
  return back;
}

Vector3 Mapping::operator()(const Vector3& point) const {
  Vector3 at = first_ * point;
  for (const auto& [field, inverse, then, undoing] : steps_) {
    const Float3 from = narrow_point(at);
    if (inverse) {
      field->require_no_folds();
    }
    const Float3 to = inverse ? undisplaced(field->view(), from) : displaced(field->view(), from);
    if (std::isnan(to.x) && at.allFinite()) {
      field->refuse_inverse("it is too rough for a point to be traced back");
    }
    at = then * Vector3(at + widen(to) - widen(from));
  }
  return at;
}

std::vector<Float3> Mapping::vectors_on(const Grid& grid) const {
  const Int3 size = narrow(grid.size);
  std::vector<Float3> vectors(grid.voxel_count());
  tbb::parallel_for(0, size.z, [&](int z) {
    for_each_in_plane(size, z, [&](Int3 cell) {
      const Vector3 at = grid.world_from_index * widen(cell);
      vectors[flat_index(cell, size)] = narrow_point((*this)(at)-at);
    });
  });
  return vectors;
}

Warp Mapping::warp_on(const Grid& grid) const {
  const auto is_own = [&](const Step& step) {
    constexpr double kRounding = 1e-9;
    const FieldView& view = step.field->view();
    return !step.inverse && !view.is_spline && widen(view.size) == widen(narrow(grid.size)) &&
           step.then.isApprox(grid.world_from_index, kRounding) &&
           first_.inverse().isApprox(grid.world_from_index, kRounding) &&
           widen(view.nodes_from_shift).isApprox(first_.linear(), 1e-6);
  };
  const auto vectors =
      steps_.size() == 1 && is_own(steps_[0])
          ? std::shared_ptr<const Float3>(steps_[0].field, steps_[0].field->view().shifts)
          : shared_vectors(vectors_on(grid));
  return {grid, std::shared_ptr<const float>(vectors, &vectors->x)};
}

Mapping operator*(const Mapping& outer, Mapping inner) {
  Affine& last = inner.is_linear() ? inner.first_ : inner.steps_.back().then;
  last = outer.first_ * last;
  inner.steps_.insert(inner.steps_.end(), outer.steps_.begin(), outer.steps_.end());
  return inner;
}

Mapping mapping_of(const WarpFit& warp) {
  if (warp.min_jacobian <= 0) {  // Its stored inverse is wrong, and solving for one refuses it.
    return Mapping(warp.forward);
  }
  return Mapping(warp.forward).undone_by([inverse = warp.inverse] { return Mapping(inverse); });
}

Mapping mapping_of(const Result& result) {
  return result.moving_from_fixed * (result.warp ? mapping_of(*result.warp) : Mapping());
}

Mapping mapping_of(const TransformChain& chain) {
  Mapping whole;
  for (const auto& link : chain) {
    whole = std::visit([](const auto& held) { return Mapping(held); }, link) * whole;
  }
  if (!whole.trend().matrix().allFinite()) {
    throw InputError("a transform must be finite");
  }
  return whole;
}

}  // namespace ninefold
