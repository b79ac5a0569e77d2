#include "pipeline/resample/resample.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <utility>

#include "ninefold/error.h"
#include "pipeline/scan/finite.h"
#include "pipeline/scan/shared_volume.h"

namespace ninefold {
namespace {

Sampler sampler_for(Interpolation interpolation) {
  switch (interpolation) {
    case Interpolation::nearest:
      return Sampler::nearest;
    case Interpolation::linear:
    case Interpolation::automatic:
      return Sampler::linear;
    case Interpolation::cubic:
      return Sampler::spline;
    case Interpolation::sinc:
      return Sampler::sinc;
    case Interpolation::label:
      return Sampler::label;
  }
  throw InputError("unknown interpolation");
}

Vector3 voxel_counts(const Size3& size) {
  return Eigen::Vector3<std::int64_t>(size.data()).cast<double>();
}

Mapping index_map(const Grid& image, const Grid& reference, const Mapping& moving_from_fixed) {
  return Mapping(image.world_from_index.inverse()) * moving_from_fixed * reference.world_from_index;
}

/// A mapping's fields on a back end, which take a slab of cells through them at a time.
class SlabPoints {
 public:
  SlabPoints(Backend& backend, const Mapping& mapping, std::int64_t most_cells)
      : backend_(&backend),
        mapping_(&mapping),
        points_(backend.allocate<Float3>(mapping.is_linear() ? 0 : most_cells)) {
    for (const Mapping::Step& step : mapping.steps()) {
      if (step.inverse) {
        backend.host().within([&] { step.field->require_no_folds(); });
      }
      const FieldView& view = step.field->view();
      fields_.push_back(backend.share(std::shared_ptr<const Float3>(step.field, view.shifts),
                                      cell_count(view.size)));
    }
  }

  /// What is left to do to the points.
  [[nodiscard]] const Affine& last_matrix() const {
    return mapping_->is_linear() ? mapping_->first() : mapping_->steps().back().then;
  }

  /// Null if there is no field.
  [[nodiscard]] const Float3* of(Int3 origin, Int3 size) const {
    const Float3* points = nullptr;
    const Affine* before = &mapping_->first();
    for (auto shifts = fields_.begin();
         const auto& [field, inverse, then, undoing] : mapping_->steps()) {
      FieldView view = field->view();
      view.shifts = (shifts++)->data();
      backend_->map(
          DisplaceJob{view, inverse, narrow(*before), points, origin, size, points_.data()});
      const auto is_lost = [](Float3 point) { return std::isnan(point.x); };
      if (inverse &&
          std::ranges::any_of(backend_->download(Buffer<Float3>{points_.memory, cell_count(size)}),
                              is_lost)) {
        field->refuse_inverse("it is too rough for a point to be traced back");
      }
      points = points_.data();
      before = &then;
    }
    return points;
  }

 private:
  Backend* backend_;
  const Mapping* mapping_;
  Buffer<Float3> points_;
  std::vector<Buffer<const Float3>> fields_;
};

/// Each gap takes the value of the nearest voxel that has one, found a layer at a time.
Image with_gaps_bridged(const Image& image) {
  std::vector<float> values(image.voxels().begin(), image.voxels().end());
  const Size3& size = image.grid().size;
  const Size3 stride = {1, size[0], size[0] * size[1]};
  std::vector<std::int64_t> reached;
  const auto spread_from = [&](std::int64_t voxel) {
    for (int axis = 0; axis < 3; ++axis) {
      const std::int64_t place = voxel / stride[axis] % size[axis];
      for (const std::int64_t step : {-1, 1}) {
        const std::int64_t next = voxel + step * stride[axis];
        if (place + step >= 0 && place + step < size[axis] && !std::isfinite(values[next])) {
          values[next] = values[voxel];
          reached.push_back(next);
        }
      }
    }
  };
  for (std::int64_t voxel = 0; voxel < std::ssize(values); ++voxel) {
    if (std::isfinite(image.voxels()[voxel])) {
      spread_from(voxel);
    }
  }
  while (!reached.empty()) {
    for (const std::int64_t voxel : std::exchange(reached, {})) {
      spread_from(voxel);
    }
  }
  return {image.grid(), std::move(values)};
}

/// An image on a back end, which is sampled a slab at a time to bound the memory that takes.
class SlabSampler {
 public:
  /// Where the `count` values from plane `first` on are to be put.
  using Place = std::function<std::span<float>(int first, std::int64_t count)>;
  using Done = std::function<void(int first, std::span<const float> values)>;

  SlabSampler(Backend& backend, const Image& image, Sampler sampler, bool has_gaps, Tick tick)
      : backend_(&backend),
        tick_(std::move(tick)),
        sampler_(sampler),
        values_(share(backend, has_gaps ? with_gaps_bridged(image) : image)) {
    if (has_gaps) {
      gaps_ = share(backend, image);
    }
    if (const Int3 size = values_.size; sampler == Sampler::spline) {
      values_ = filter_volume(backend, values_.view(),
                              {spline_taps(size.x), spline_taps(size.y), spline_taps(size.z)});
    }
  }

  [[nodiscard]] Int3 size() const { return values_.size; }
  [[nodiscard]] bool has_gaps() const { return gaps_.has_value(); }

  void sample(const Mapping& source_from_target, Int3 size, float fill, const Place& place,
              const Done& done = {}) const {
    // One core takes a second over the smaller slab with the slowest sampler.
    const std::int64_t slab_voxels = std::int64_t{1} << (backend_->is_gpu() ? 24 : 20);
    const std::int64_t plane = std::int64_t{size.x} * size.y;
    const int depth = static_cast<int>(std::clamp<std::int64_t>(slab_voxels / plane, 1, size.z));
    const bool is_far = backend_->is_gpu();
    const Buffer<float> slab = backend_->allocate<float>(is_far ? plane * depth : 0);
    const SlabPoints bent(*backend_, source_from_target, plane * depth);
    // Rounding noise would otherwise smear a grid onto itself, and break ties at half voxels.
    Affine last = bent.last_matrix();
    last.matrix() = (last.matrix() * 0x1p32).array().round() * 0x1p-32;
    std::vector<float> nearest_values;
    for (int z = 0; z < size.z; z += depth) {
      const Int3 part{size.x, size.y, std::min(depth, size.z - z)};
      const Float3* points = bent.of({0, 0, z}, part);
      const auto read = [&](const Volume& source, Sampler sampler, std::span<float> out) {
        backend_->resample({.source = source.view(),
                            .source_from_target = narrow(last),
                            .sampler = sampler,
                            .fill = fill,
                            .origin = {0, 0, z},
                            .size = part,
                            .out = is_far ? slab.data() : out.data(),
                            .points = points});
        backend_->read_bytes(slab.data(), out.data(), is_far ? out.size_bytes() : 0);
      };
      const std::span<float> out = place(z, cell_count(part));
      read(values_, sampler_, out);
      if (gaps_) {
        nearest_values.resize(out.size());
        read(*gaps_, Sampler::nearest, nearest_values);
        std::ranges::transform(out, nearest_values, out.begin(), [](float value, float near) {
          return std::isfinite(near) ? value : near;
        });
      }
      if (done) {
        done(z, out);
      }
      if (tick_) {
        tick_(static_cast<double>(z + part.z) / size.z);
      }
    }
  }

 private:
  Backend* backend_;
  Tick tick_;
  Sampler sampler_;
  Volume values_;
  std::optional<Volume> gaps_;  ///< The image as it was given.
};

/// The points of a grid of `counts` that may fall inside the source.
Eigen::AlignedBox3d points_within(const SlabSampler& source, const Mapping& source_from_point,
                                  const Vector3& counts) {
  if (!source_from_point.is_linear()) {
    return {Vector3::Zero(), Vector3(counts.array() - 1)};
  }
  const Eigen::AlignedBox3d whole(Vector3::Constant(-0.5), widen(source.size()).array() - 0.5);
  const Eigen::AlignedBox3d box = whole.transformed(source_from_point.first().inverse());
  return {box.min().array().floor().max(0), box.max().array().ceil().min(counts.array() - 1)};
}

/// Each voxel whose centre is inside takes the mean of those of its points that have a value.
void average_over_voxels(const SlabSampler& source, const Mapping& source_from_target, Int3 size,
                         const Vector3& points, float fill, std::span<float> out) {
  std::ranges::fill(out, fill);
  const Eigen::Translation3d half(Vector3::Constant(0.5));
  const Mapping source_from_point =
      source_from_target *
      Affine(half.inverse() * Eigen::Scaling(Vector3(points.cwiseInverse())) * half);
  const Eigen::AlignedBox3d box =
      points_within(source, source_from_point, points.cwiseProduct(widen(size)));
  if (box.isEmpty()) {
    return;
  }
  const Eigen::Vector3i counts = box.sizes().cast<int>().array() + 1;
  std::array<std::vector<int>, 3> voxel_of;  // Along each axis, for each point.
  for (int axis = 0; axis < 3; ++axis) {
    for (int point = 0; point < counts[axis]; ++point) {
      voxel_of[axis].push_back(static_cast<int>((box.min()[axis] + point) / points[axis]));
    }
  }

  struct Total {
    double sum = 0;
    double count = 0;
  };
  std::vector<Total> plane(std::int64_t{size.x} * size.y);
  const auto finish_plane = [&](int z) {
    for (int y = voxel_of[1].front(); y <= voxel_of[1].back(); ++y) {
      for (int x = voxel_of[0].front(); x <= voxel_of[0].back(); ++x) {
        const Total total = std::exchange(plane[flat_index({x, y, 0}, size)], {});
        const Vector3 centre = source_from_target(Vector3(x, y, z));
        if (covers(source.size(), narrow_point(centre)) && (total.count > 0 || source.has_gaps())) {
          out[flat_index({x, y, z}, size)] =
              total.count > 0 ? static_cast<float>(total.sum / total.count) : NAN;
        }
      }
    }
  };
  const auto add_planes = [&](int z, std::span<const float> values) {
    for (auto value = values.begin(); value != values.end(); ++z) {
      for (const int y : voxel_of[1]) {
        const std::span<Total> row = std::span(plane).subspan(std::int64_t{y} * size.x);
        for (const int x : voxel_of[0]) {
          if (const float seen = *value++; std::isfinite(seen)) {
            row[x].sum += seen;
            ++row[x].count;
          }
        }
      }
      if (z + 1 == counts.z() || voxel_of[2][z + 1] != voxel_of[2][z]) {
        finish_plane(voxel_of[2][z]);
      }
    }
  };
  std::vector<float> slab;
  const auto place = [&](int /*first*/, std::int64_t count) {
    slab.resize(count);
    return std::span(slab);
  };
  source.sample(source_from_point * shift_by(box.min()), {counts.x(), counts.y(), counts.z()}, NAN,
                place, add_planes);
}

void resample_image(Backend& backend, const Image& image, bool has_gaps, const Grid& reference,
                    const Mapping& moving_from_fixed, Interpolation interpolation, float fill,
                    std::span<float> out, const Tick& tick = {}) {
  if (std::cmp_not_equal(out.size(), reference.voxel_count())) {
    throw InputError("the output buffer does not match the reference grid");
  }
  const SlabSampler source(backend, image, sampler_for(interpolation), has_gaps, tick);
  const Mapping source_from_target = index_map(image.grid(), reference, moving_from_fixed);
  const Int3 size = narrow(reference.size);
  const Vector3 points = points_per_voxel(image.grid(), reference, moving_from_fixed.trend());
  if (interpolation == Interpolation::automatic && !points.isOnes()) {
    average_over_voxels(source, source_from_target, size, points, fill, out);
    return;
  }
  source.sample(source_from_target, size, fill, [&](int first, std::int64_t count) {
    return out.subspan(flat_index({0, 0, first}, size), count);
  });
}

}  // namespace

void resample(Backend& backend, const Image& image, const Grid& reference,
              const Mapping& moving_from_fixed, Interpolation interpolation, float fill,
              std::span<float> out) {
  resample_image(backend, image, false, reference, moving_from_fixed, interpolation, fill, out);
}

void resample_with_gaps(Backend& backend, const Image& image, const Grid& reference,
                        const Mapping& moving_from_fixed, Interpolation interpolation, float fill,
                        std::span<float> out, const Tick& tick) {
  bool has_gaps = false;
  backend.host().within(
      [&] { has_gaps = interpolation != Interpolation::nearest && !are_finite(image.voxels()); });
  resample_image(backend, image, has_gaps, reference, moving_from_fixed, interpolation, fill, out,
                 tick);
}

Vector3 points_per_voxel(const Grid& image, const Grid& reference,
                         const Affine& moving_from_fixed) {
  constexpr double kHeaderRounding = 0.01;
  const Matrix3 steps = index_map(image, reference, moving_from_fixed).first().linear();
  const Vector3 ratios = steps.colwise().norm().array() - kHeaderRounding;
  if (ratios.maxCoeff() <= 2 || !steps.inverse().allFinite()) {
    return Vector3::Ones();
  }
  return ratios.array().ceil().max(1);
}

bool overlaps(const Grid& image, const Grid& reference, const Mapping& moving_from_fixed) {
  const Mapping whole = index_map(image, reference, moving_from_fixed);
  if (!whole.is_linear()) {
    for (std::int64_t i = 0; i < reference.voxel_count(); ++i) {
      const Vector3 at = whole(widen(cell_at(i, narrow(reference.size))));
      if (covers(narrow(image.size), narrow_point(at))) {
        return true;
      }
    }
    return false;
  }
  const Affine& map = whole.first();
  const Vector3 step = map.linear().col(0);
  const Vector3 end = voxel_counts(image.size).array() - 0.5;
  const Vector3 counts = voxel_counts(reference.size);
  for (std::int64_t row = 0; row < reference.size[1] * reference.size[2]; ++row) {
    const auto [z, y] = std::div(row, reference.size[1]);
    const Vector3 start = map * Vector3(0, static_cast<double>(y), static_cast<double>(z));
    double first = 0;
    double last = counts.x() - 1;
    for (int axis = 0; axis < 3; ++axis) {
      const double enters = (-0.5 - start[axis]) / step[axis];
      const double leaves = (end[axis] - start[axis]) / step[axis];
      first = std::max(first, std::min(enters, leaves));
      last = std::min(last, std::max(enters, leaves));
    }
    if (std::ceil(first) <= last) {
      return true;
    }
  }
  return false;
}

}  // namespace ninefold
