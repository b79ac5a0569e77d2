#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "ninefold/geometry.h"
#include "pipeline/io/base/voxels.h"

namespace ninefold::io {

/// Voxels as another library holds them: in any layout, on the host or on a GPU. They are only
/// read, and their owner keeps them alive. On a GPU they are ready in the order of its legacy
/// default stream.
struct StridedArray {
  enum class Storage : std::uint8_t {
    plain,    ///< As `type`.
    float16,  ///< This and the next stand for float32.
    bfloat16,
  };
  const std::byte* data = nullptr;  ///< The first voxel.
  std::optional<int> gpu;           ///< Its CUDA device.
  VoxelType type = VoxelType::float32;
  Storage storage = Storage::plain;
  std::array<std::int64_t, 4> shape{1, 1, 1, 1};  ///< x, y, z and frames, none of them 0.
  std::array<std::int64_t, 4> strides{};          ///< In elements. They may be 0 or negative.
};

/// Which index of a dense frame runs fastest. NumPy's default is the last.
enum class Order : std::uint8_t { first_fastest, last_fastest };

/// Looks at one frame's voxels.
StridedArray array_of(const Voxels& frame, const Size3& size, Order order = Order::first_fastest);
/// The array's own memory, if that is on the host and dense in this order, with any frames last.
std::optional<Voxels> as_dense(const StridedArray& array, Order order);

/// A copy on the host, with the first index running fastest.
Voxels gather(const StridedArray& array);

}  // namespace ninefold::io
