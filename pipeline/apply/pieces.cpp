#include "pipeline/apply/pieces.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ninefold {
namespace {

Vector3 as_vector(const Size3& counts) {
  return Eigen::Vector3<std::int64_t>(counts.data()).cast<double>();
}

/// From the outer face of the first voxel to that of the last, less `inset`.
Eigen::AlignedBox3d extent_of(const VoxelBox& box, double inset = 0) {
  const Vector3 first = as_vector(box.low).array() - 0.5 + inset;
  return {first, Vector3((first + as_vector(box.size)).array() - 2 * inset)};
}

Affine between_indices(const Grid& image, const Grid& reference, const Affine& moving_from_fixed) {
  return image.world_from_index.inverse() * moving_from_fixed * reference.world_from_index;
}

template <typename T, typename Visit>
void each_row(const VoxelBox& box, const Size3& whole, std::span<T> all, const Visit& visit) {
  for (std::int64_t z = box.low[2]; z < box.low[2] + box.size[2]; ++z) {
    for (std::int64_t y = box.low[1]; y < box.low[1] + box.size[1]; ++y) {
      visit(&all[(z * whole[1] + y) * whole[0] + box.low[0]]);
    }
  }
}

struct Cutter {
  Size3 image_size;
  Affine image_from_result;
  double reach;  ///< Of the interpolation, in voxels.
  double most;   ///< Voxels on either side of a piece.

  [[nodiscard]] Piece piece(const VoxelBox& result) const {
    const Eigen::AlignedBox3d needed = extent_of(result).transformed(image_from_result);
    Piece made{result, {}};
    for (int axis = 0; axis < 3; ++axis) {
      const auto count = static_cast<double>(image_size[axis]);
      const double low =
          std::clamp(std::floor(needed.min()[axis] - reach), 0.0, std::max(count - 2, 0.0));
      const double end =
          std::min(std::max(std::ceil(needed.max()[axis] + reach) + 1, low + 2), count);
      made.image.low[axis] = std::llround(low);
      made.image.size[axis] = std::llround(end - low);
    }
    return made;
  }

  static double cost(const Piece& piece) {
    constexpr double kOverhead = 20000;  // In voxels.
    return as_vector(piece.image.size).prod() + kOverhead;
  }

  /// Halves it for as long as that pays, as it does for an oblique slice, or it is too large.
  /// Returns the cost.
  double cut(const Piece& whole, std::vector<Piece>& pieces) const {
    std::optional<std::array<Piece, 2>> best;
    constexpr std::int64_t kRun = 32;  // The kernels take so many along x at once.
    const bool is_large =
        std::max(as_vector(whole.image.size).prod(), as_vector(whole.result.size).prod()) > most;
    double least = is_large ? HUGE_VAL : 0.9 * cost(whole);
    for (int axis = 0; axis < 3; ++axis) {
      VoxelBox first = whole.result;
      VoxelBox second = whole.result;
      first.size[axis] =
          axis == 0 ? (first.size[0] + kRun - 1) / (2 * kRun) * kRun : first.size[axis] / 2;
      second.low[axis] += first.size[axis];
      second.size[axis] -= first.size[axis];
      const std::array halves{piece(first), piece(second)};
      if (const double both = cost(halves[0]) + cost(halves[1]);
          first.size[axis] > 0 && both < least) {
        best = halves;
        least = both;
      }
    }
    if (!best) {
      return cost(pieces.emplace_back(whole));
    }
    const double first = cut(best->front(), pieces);
    return first + cut(best->back(), pieces);
  }
};

}  // namespace

Grid VoxelBox::within(const Grid& grid) const {
  return {size, grid.world_from_index * Eigen::Translation3d(as_vector(low))};
}

io::Voxels VoxelBox::taken_from(io::StridedArray array) const {
  for (int axis = 0; axis < 3; ++axis) {
    array.data +=
        low[axis] * array.strides[axis] * static_cast<std::int64_t>(io::type_bytes(array.type));
    array.shape[axis] = size[axis];
  }
  return io::gather(array);
}

void VoxelBox::put(const io::Voxels& own, const Size3& whole, const io::Voxels& all) const {
  io::visit_type(all.type(), [&]<typename T>(T) {
    const T* from = own.as<T>().data();
    each_row(*this, whole, all.as<T>(),
             [&](T* row) { std::copy_n(std::exchange(from, from + size[0]), size[0], row); });
  });
}

void VoxelBox::fill(const io::Voxels& one, const Size3& whole, const io::Voxels& all) const {
  io::visit_type(all.type(), [&]<typename T>(T) {
    each_row(*this, whole, all.as<T>(), [&](T* row) { std::fill_n(row, size[0], one.as<T>()[0]); });
  });
}

std::vector<Piece> pieces_of(const Grid& image, const Grid& reference,
                             const Affine& moving_from_fixed, Interpolation interpolation,
                             bool is_for_gpu) {
  constexpr double kCachedVoxels = 1 << 17;
  // A spline's coefficients depend on twelve voxels more.
  const bool is_spline = interpolation == Interpolation::cubic;
  const double reach = is_spline ? 14 : interpolation == Interpolation::sinc ? 4 : 1;
  const bool must_save = is_for_gpu || is_spline;
  const Cutter cutter{image.size, between_indices(image, reference, moving_from_fixed), reach,
                      must_save ? HUGE_VAL : kCachedVoxels};
  const auto all = static_cast<double>(image.voxel_count());
  const double most =
      must_save ? all / 2 : 4 * std::max(all, static_cast<double>(reference.voxel_count()));
  std::vector<Piece> pieces;
  if (all < 8 * kCachedVoxels || cutter.cut(cutter.piece({{}, reference.size}), pieces) > most) {
    return {};
  }
  return pieces;
}

bool lies_within(const Grid& image, const Grid& reference, const Affine& moving_from_fixed) {
  constexpr double kRounding = 0.01;
  const Eigen::AlignedBox3d centres = extent_of({{}, reference.size}, 0.5);
  return extent_of({{}, image.size}, kRounding)
      .contains(centres.transformed(between_indices(image, reference, moving_from_fixed)));
}

}  // namespace ninefold
