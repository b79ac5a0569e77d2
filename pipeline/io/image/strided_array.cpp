#include "pipeline/io/image/strided_array.h"

#include <oneapi/tbb/parallel_for.h>

#include <Eigen/Core>
#include <algorithm>
#include <cstdlib>
#include <span>

#include "kernels/gpu_memory.h"

namespace ninefold::io {
namespace {

/// Through a small tile, so that both sides move whole cache lines when the axes are reversed.
template <typename Element, typename T>
void gather_plane(const StridedArray& array, const Element* from, T* to) {
  constexpr std::int64_t kEdge = 32;
  const auto [width, height, depth, frames] = array.shape;
  const auto strides = array.strides;
  for (std::int64_t z = 0; strides[0] == 1 && z < depth; ++z) {
    std::copy_n(from + z * strides[2], width, to + z * height * width);
  }
  std::array<T, kEdge * kEdge> tile;  // NOLINT(*-member-init): filled before it is read.
  for (std::int64_t left = 0; strides[0] != 1 && left < width; left += kEdge) {
    const std::int64_t columns = std::min(kEdge, width - left);
    for (std::int64_t low = 0; low < depth; low += kEdge) {
      const std::int64_t rows = std::min(kEdge, depth - low);
      for (std::int64_t x = 0; x < columns; ++x) {
        const Element* line = from + (left + x) * strides[0] + low * strides[2];
        __builtin_prefetch(line + 2 * kEdge * strides[2]);
#pragma GCC unroll 8
        for (std::int64_t z = 0; z < rows; ++z) {
          tile[z * kEdge + x] = static_cast<T>(line[z * strides[2]]);
        }
      }
      for (std::int64_t z = 0; z < rows; ++z) {
        std::copy_n(&tile[z * kEdge], columns, to + (low + z) * height * width + left);
      }
    }
  }
}

template <typename Element, typename T>
void gather_as(const StridedArray& array, const std::byte* data, std::span<T> out) {
  constexpr std::int64_t kGrain = 1 << 16;  // Voxels.
  const auto& shape = array.shape;
  const auto* first = reinterpret_cast<const Element*>(data);
  const tbb::blocked_range<std::int64_t> planes(0, shape[1] * shape[3],
                                                1 + kGrain / (shape[0] * shape[2]));
  tbb::parallel_for(planes, [&](const auto& some) {
    for (std::int64_t plane = some.begin(); plane < some.end(); ++plane) {
      const auto [frame, y] = std::div(plane, shape[1]);
      gather_plane(array, first + y * array.strides[1] + frame * array.strides[3],
                   out.data() + (frame * shape[2] * shape[1] + y) * shape[0]);
    }
  });
}

std::array<std::int64_t, 4> strides_in(Order order, std::int64_t x, std::int64_t y,
                                       std::int64_t z) {
  using Strides = std::array<std::int64_t, 4>;
  return order == Order::first_fastest ? Strides{1, x, x * y, x * y * z}
                                       : Strides{y * z, z, 1, x * y * z};
}

}  // namespace

StridedArray array_of(const Voxels& frame, const Size3& size, Order order) {
  return {.data = frame.bytes().data(),
          .gpu = {},
          .type = frame.type(),
          .shape = {size[0], size[1], size[2], 1},
          .strides = strides_in(order, size[0], size[1], size[2])};
}

std::optional<Voxels> as_dense(const StridedArray& array, Order order) {
  const auto& shape = array.shape;
  const auto dense = strides_in(order, shape[0], shape[1], shape[2]);
  bool is_dense = !array.gpu && array.storage == StridedArray::Storage::plain;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    is_dense &= shape[axis] == 1 || array.strides[axis] == dense[axis];
  }
  const std::shared_ptr<std::byte> start(std::shared_ptr<void>(),
                                         const_cast<std::byte*>(array.data));
  return is_dense ? std::optional(Voxels(array.type, dense[3] * shape[3], start)) : std::nullopt;
}

Voxels gather(const StridedArray& array) {
  using enum StridedArray::Storage;
  std::int64_t count = 1;
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    const std::int64_t reach = (array.shape[axis] - 1) * array.strides[axis];
    (reach < 0 ? lowest : highest) += reach;
    count *= array.shape[axis];
  }
  Voxels voxels(array.type, count);

  const std::byte* data = array.data;
  Voxels downloaded;
  if (array.gpu) {
    const auto bytes =
        static_cast<std::int64_t>(array.storage == plain ? type_bytes(array.type) : 2);
    downloaded = Voxels(VoxelType::uint8, (highest - lowest + 1) * bytes);
    read_gpu_memory(*array.gpu, data + (lowest * bytes), downloaded.bytes());
    data = downloaded.bytes().data() - (lowest * bytes);
  }
  if (array.storage == float16) {
    gather_as<Eigen::half>(array, data, voxels.as<float>());
  } else if (array.storage == bfloat16) {
    gather_as<Eigen::bfloat16>(array, data, voxels.as<float>());
  } else {
    visit_type(array.type, [&]<typename T>(T) { gather_as<T>(array, data, voxels.as<T>()); });
  }
  return voxels;
}

}  // namespace ninefold::io
