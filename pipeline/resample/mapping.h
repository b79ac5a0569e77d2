#pragma once

#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/math/displacement.h"
#include "ninefold/result.h"

namespace ninefold {

/// A displacement field, in the index space of its own nodes.
class Field {
 public:
  enum class Kind : std::uint8_t { samples, spline, endless_samples };

  /// `shifts` has one for each node, in nodes. Throws InputError, starting with `name`, if one is
  /// not finite.
  Field(std::string name, const Size3& size, std::vector<Float3> shifts, Kind kind = Kind::samples);
  /// The same for shifts in any units, which it shares with their owner.
  Field(std::string name, const Size3& size, std::shared_ptr<const Float3> shifts,
        const Matrix3& nodes_from_shift, Kind kind = Kind::samples);

  [[nodiscard]] const FieldView& view() const { return view_; }
  /// The affine map that is nearest to the field, by least squares.
  [[nodiscard]] const Affine& trend() const { return trend_; }
  /// How far the field strays from its trend, in nodes.
  [[nodiscard]] double reach() const;
  /// Throws InputError if the field folds space over, and so has no inverse.
  void require_no_folds() const;
  [[noreturn]] void refuse_inverse(const std::string& cause) const;

 private:
  std::string name_;
  std::shared_ptr<const Float3> shifts_;
  FieldView view_;
  Affine trend_;
  mutable std::once_flag counted_;
  mutable std::int64_t folds_ = 0;
};

/// Takes points from one space to another, through any matrices and fields. Copies share the
/// fields.
class Mapping {
 public:
  struct Step {
    std::shared_ptr<const Field> field;
    bool inverse = false;
    Affine then = Affine::Identity();  ///< From the field's indices onwards.
    /// If it is valid, a field on the same nodes that undoes this one.
    std::shared_future<std::shared_ptr<const Field>> undoing = {};
  };

  Mapping() = default;
  Mapping(const Affine& matrix) : first_(matrix) {}  // NOLINT(*-explicit-*): a matrix is one.
  explicit Mapping(std::shared_ptr<const Field> field) : steps_{{std::move(field)}} {}
  /// Takes x to x + vector(x). The vectors are in LPS mm, one for each voxel of `grid`.
  Mapping(std::string name, const Grid& grid, std::vector<Float3> vectors_mm,
          Field::Kind kind = Field::Kind::samples);
  /// Shares the vectors. On a sheared grid they go on beyond the edge: such a field is written on a
  /// larger, square grid, and must have no cliff within that.
  explicit Mapping(const Warp& warp);

  /// Of one field. Its inverse is then the field on the same grid that `inverse` makes when that is
  /// first needed, and is not solved for.
  [[nodiscard]] Mapping undone_by(std::function<Mapping()> inverse) const;

  [[nodiscard]] bool is_linear() const { return steps_.empty(); }
  /// What acts before any field.
  [[nodiscard]] const Affine& first() const { return first_; }
  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
  /// With each field's trend in its place. For a linear mapping, that is all of it.
  [[nodiscard]] Affine trend() const;
  /// At most how far, within its fields, it leaves a point from where the trend does.
  [[nodiscard]] double reach() const;
  /// The nodes of the first field where the mapping starts, unless that is a spline.
  [[nodiscard]] std::optional<Grid> own_grid() const;

  /// A field is inverted point by point, so one that cannot be is refused only as it is used.
  [[nodiscard]] Mapping inverse() const;
  /// Throws InputError where a field cannot be inverted.
  [[nodiscard]] Vector3 operator()(const Vector3& point) const;
  /// From the centre of each voxel to where it is taken.
  [[nodiscard]] std::vector<Float3> vectors_on(const Grid& grid) const;
  /// The same, without a copy if the mapping is no more than a field on that grid.
  [[nodiscard]] Warp warp_on(const Grid& grid) const;

  /// As with matrices, `inner` acts first.
  friend Mapping operator*(const Mapping& outer, Mapping inner);

 private:
  Affine first_ = Affine::Identity();
  std::vector<Step> steps_;
};

/// A result's warp alone, with its inverse.
Mapping mapping_of(const WarpFit& warp);
/// The whole of a result's transform.
Mapping mapping_of(const Result& result);
Mapping mapping_of(const TransformChain& chain);

inline std::span<const Float3> vectors_of(const Warp& warp) {
  return {reinterpret_cast<const Float3*>(warp.vectors_mm().data()), warp.vectors_mm().size() / 3};
}

/// The affine map that takes the indices of a grid of `size` nearest to `values`.
Affine nearest_affine(const Size3& size, std::span<const Float3> values);

}  // namespace ninefold
