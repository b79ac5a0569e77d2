#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string_view>

namespace ninefold::io {

enum class VoxelType : std::uint8_t {
  uint8,
  int8,
  uint16,
  int16,
  uint32,
  int32,
  uint64,
  int64,
  float32,
  float64,
};

/// Calls `body` with a zero of the C++ type that `type` names.
template <typename Body>
decltype(auto) visit_type(VoxelType type, const Body& body) {
  switch (type) {
    case VoxelType::uint8:
      return body(std::uint8_t{});
    case VoxelType::int8:
      return body(std::int8_t{});
    case VoxelType::uint16:
      return body(std::uint16_t{});
    case VoxelType::int16:
      return body(std::int16_t{});
    case VoxelType::uint32:
      return body(std::uint32_t{});
    case VoxelType::int32:
      return body(std::int32_t{});
    case VoxelType::uint64:
      return body(std::uint64_t{});
    case VoxelType::int64:
      return body(std::int64_t{});
    case VoxelType::float32:
      return body(float{});
    case VoxelType::float64:
      break;
  }
  return body(double{});
}

std::string_view type_name(VoxelType type);
/// Throws InputError, with the choices, for an unknown name.
VoxelType parse_voxel_type(std::string_view name);
std::size_t type_bytes(VoxelType type);
inline bool is_integer(VoxelType type) { return type < VoxelType::float32; }

/// A voxel's value is `slope * stored + intercept`.
struct Rescale {
  double slope = 1;
  double intercept = 0;
  [[nodiscard]] bool is_identity() const { return slope == 1 && intercept == 0; }
  bool operator==(const Rescale&) const = default;
};

/// A run of voxels of one type. Copies and slices share the memory.
class Voxels {
 public:
  Voxels() = default;
  /// Allocates without filling. Throws InputError if they cannot fit in this process's memory.
  Voxels(VoxelType type, std::int64_t count);
  Voxels(VoxelType type, std::int64_t count, std::shared_ptr<std::byte> memory);
  /// Looks at `values`, which must outlive the view and are not to be changed through it.
  template <typename T>
  static Voxels view(std::span<const T> values, VoxelType type) {
    auto* start = const_cast<std::byte*>(std::as_bytes(values).data());
    return {type, std::ssize(values), {std::shared_ptr<void>(), start}};
  }

  [[nodiscard]] VoxelType type() const { return type_; }
  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] const std::shared_ptr<std::byte>& memory() const { return memory_; }
  [[nodiscard]] std::span<std::byte> bytes() const {
    return {memory_.get(), static_cast<std::size_t>(count_) * type_bytes(type_)};
  }
  /// `T` must be the type that `type()` names.
  template <typename T>
  [[nodiscard]] std::span<T> as() const {
    return {reinterpret_cast<T*>(memory_.get()), static_cast<std::size_t>(count_)};
  }
  [[nodiscard]] Voxels slice(std::int64_t first, std::int64_t count) const;

 private:
  VoxelType type_ = VoxelType::float32;
  std::int64_t count_ = 0;
  std::shared_ptr<std::byte> memory_;
};

/// Copies `from` into `to`, which has as many voxels, with `rescale` applied. Integers are rounded
/// to nearest and clamped to their range, and NaN becomes 0 in them.
void convert(const Voxels& from, const Rescale& rescale, const Voxels& to);
/// The values, which share the memory if they are floats already.
Voxels as_floats(const Voxels& stored, const Rescale& rescale);
/// Of the finite values. Without any, the lowest is above the highest.
struct Extremes {
  float lowest = std::numeric_limits<float>::infinity();
  float highest = -std::numeric_limits<float>::infinity();
  std::int64_t not_finite = 0;
};
Extremes extremes_of(const Voxels& stored, const Rescale& rescale = {});
/// Between big- and little-endian, in place.
void swap_bytes(const Voxels& voxels);

/// The bytes that the machine, the control group and the resource limits give this process.
double memory_limit();
/// Throws InputError, starting with `subject`, if `bytes` is more than that.
void require_memory(double bytes, std::string_view subject);

}  // namespace ninefold::io
