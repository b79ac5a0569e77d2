#include "apps/python/strided_frames.h"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace ninefold::python {
namespace {

using io::StridedArray;
using Strides = std::array<std::int64_t, 4>;

constexpr std::int64_t kCacheLine = 64;

std::int64_t element_bytes(const StridedArray& array) {
  return array.storage == StridedArray::Storage::plain
             ? static_cast<std::int64_t>(io::type_bytes(array.type))
             : 2;
}

Strides dense_strides(const StridedArray& array) {
  const auto& shape = array.shape;
  return {1, shape[0], shape[0] * shape[1], shape[0] * shape[1] * shape[2]};
}

/// Where frames are interleaved, as in NumPy's default order, one frame alone would fetch a cache
/// line for each voxel. This many share those lines, and are still a small part of the series.
std::int64_t frames_at_once(const StridedArray& array) {
  const std::int64_t step = std::abs(array.strides[3]) * element_bytes(array);
  const std::int64_t sharing = step > 0 ? 2 * kCacheLine / step : 1;
  return std::max<std::int64_t>(std::min({sharing, array.shape[3] / 4, std::int64_t{32}}), 1);
}

/// Each row of voxels goes through a small tile, so that both sides move whole cache lines.
template <std::int64_t kBytes>
void deinterleave(const StridedArray& array, std::byte* out) {
  const auto [width, height, depth, frames] = array.shape;
  const Strides from = array.strides;
  const Strides to = dense_strides(array);
  tbb::parallel_for(tbb::blocked_range<std::int64_t>(0, height * depth), [&](const auto& rows) {
    std::vector<std::byte> scratch(width * frames * kBytes);
    std::byte* const tile = scratch.data();
    // Local copies, since a write through a byte pointer might change anything else.
    const std::int64_t columns = width;
    const std::int64_t count = frames;
    const std::int64_t frame_step = from[3] * kBytes;
    for (std::int64_t row = rows.begin(); row < rows.end(); ++row) {
      const auto [y, z] = std::div(row, depth);
      const std::byte* const start = array.data + (y * from[1] + z * from[2]) * kBytes;
      for (std::int64_t x = 0; x < columns; ++x) {
        const std::byte* const voxel = start + x * from[0] * kBytes;
        if (z + 1 < depth) {
          __builtin_prefetch(voxel + from[2] * kBytes);
          __builtin_prefetch(voxel + from[2] * kBytes + (count - 1) * frame_step);
        }
        for (std::int64_t t = 0; t < count; ++t) {
          std::memcpy(tile + (t * columns + x) * kBytes, voxel + t * frame_step, kBytes);
        }
      }
      for (std::int64_t t = 0; t < count; ++t) {
        std::memcpy(out + (y * to[1] + z * to[2] + t * to[3]) * kBytes, tile + t * columns * kBytes,
                    columns * kBytes);
      }
    }
  });
}

StridedArray some_frames(StridedArray array, std::int64_t first, std::int64_t count) {
  array.data += first * array.strides[3] * element_bytes(array);
  array.shape[3] = std::min(count, array.shape[3] - first);
  return array;
}

}  // namespace

StridedFrames::StridedFrames(const StridedArray& array) : array_(array) {
  if (array.gpu) {
    downloaded_ = io::gather(array);
    array_ = {.data = downloaded_.bytes().data(),
              .gpu = {},
              .type = array.type,
              .shape = array.shape,
              .strides = dense_strides(array)};
  }
}

void StridedFrames::read_block(std::int64_t index) {
  const std::int64_t count = frames_at_once(array_);
  const std::int64_t first = index / count * count;
  if (block_.count() > 0 && first == first_) {
    return;
  }
  const std::int64_t bytes = element_bytes(array_);
  if (block_.memory().use_count() != 1) {  // Else no frame of it is still in use.
    block_ = io::Voxels(io::VoxelType::uint8, count * dense_strides(array_)[3] * bytes);
  }
  first_ = first;
  const auto read = bytes == 1   ? deinterleave<1>
                    : bytes == 2 ? deinterleave<2>
                    : bytes == 4 ? deinterleave<4>
                                 : deinterleave<8>;
  read(some_frames(array_, first, count), block_.bytes().data());
}

io::Voxels StridedFrames::operator()(std::int64_t index) {
  const Strides dense = dense_strides(array_);
  StridedArray frame = some_frames(array_, index, 1);
  std::shared_ptr<std::byte> owner = downloaded_.memory();
  if (frames_at_once(array_) > 1) {
    read_block(index);
    owner = block_.memory();
    frame.data = owner.get() + (index - first_) * dense[3] * element_bytes(array_);
    frame.strides = dense;
  }
  if (const auto own = io::as_dense(frame, io::Order::first_fastest)) {
    return {frame.type, own->count(), {owner, own->bytes().data()}};
  }
  return io::gather(frame);
}

}  // namespace ninefold::python
