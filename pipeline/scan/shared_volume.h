#pragma once

#include "kernels/stencils.h"
#include "ninefold/image.h"
#include "transforms/narrow.h"

namespace ninefold {

/// The image's voxels where the back end can read them.
inline Volume share(Backend& backend, const Image& image) {
  const std::shared_ptr<const float> voxels(std::make_shared<const Image>(image),
                                            image.voxels().data());
  return {backend.share(voxels, image.grid().voxel_count()), narrow(image.grid().size)};
}

}  // namespace ninefold
