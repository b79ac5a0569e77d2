#pragma once

#include <cstddef>
#include <memory>

// The memory of images. Fresh pages can cost more than inflating the voxels that fill them.
namespace ninefold::io {

/// Not filled. Any thread may call.
std::shared_ptr<std::byte> allocate_buffer(std::size_t bytes);

/// While anyone holds the result, large buffers that come back serve again for others of about
/// their size. After that, the host has all of its memory back.
[[nodiscard]] std::shared_ptr<void> reusing_buffers();

}  // namespace ninefold::io
