#pragma once

#include <functional>

#include "pipeline/io/base/voxels.h"

// How a resampled image's values come into its voxel type, unharmed or with an InputError.
namespace ninefold {

/// The same voxels if they are of that type, and otherwise a converted copy.
io::Voxels in_type(const io::Voxels& values, io::VoxelType type);

void require_fill_fits(double fill, io::VoxelType type);
void check_labels(const io::Voxels& stored, const io::Rescale& rescale, io::VoxelType type);

/// Whether a value or the fill has more digits than a float keeps.
bool outgrows_floats(const io::Voxels& stored, double fill);

/// Takes floats onto another grid without blending them, and puts `outside` where they have none.
using FloatCopier = std::function<io::Voxels(const io::Voxels& floats, float outside)>;

/// The kernels work in floats, so `copy` is given each value's index in a palette instead.
io::Voxels copied_exactly(const io::Voxels& stored, const io::Rescale& rescale, io::VoxelType type,
                          double fill, const FloatCopier& copy);

}  // namespace ninefold
