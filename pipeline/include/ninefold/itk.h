#pragma once

// Between ITK's types and ours. This header is all of the adapter, so it compiles against the
// host's own ITK.

#include <itkAffineTransform.h>
#include <itkImage.h>

#include <algorithm>
#include <memory>
#include <type_traits>
#include <vector>

#include "ninefold/image.h"

namespace ninefold {

/// The buffered region. Float voxels are shared and kept alive, so leave them unchanged while the
/// result is in use. Other types are copied.
template <typename Pixel>
  requires std::is_arithmetic_v<Pixel>
Image from_itk(const itk::Image<Pixel, 3>& image) {
  const auto& region = image.GetBufferedRegion();
  itk::Point<double, 3> first;
  image.TransformIndexToPhysicalPoint(region.GetIndex(), first);
  Grid grid;
  for (unsigned row = 0; row < 3; ++row) {
    grid.size[row] = static_cast<std::int64_t>(region.GetSize(row));
    grid.world_from_index(row, 3) = first[row];
    for (unsigned axis = 0; axis < 3; ++axis) {
      grid.world_from_index(row, axis) = image.GetDirection()(row, axis) * image.GetSpacing()[axis];
    }
  }
  const Pixel* voxels = image.GetBufferPointer();
  if constexpr (std::is_same_v<Pixel, float>) {
    const typename itk::Image<float, 3>::PixelContainerConstPointer owner =
        image.GetPixelContainer();
    return {grid, std::shared_ptr<const float>(voxels, [owner](const float* /*voxels*/) {})};
  } else {
    return {grid, std::vector<float>(voxels, voxels + (voxels ? grid.voxel_count() : 0))};
  }
}

inline itk::Image<float, 3>::Pointer to_itk(const Image& image) {
  using ItkImage = itk::Image<float, 3>;
  const Grid& grid = image.grid();
  ItkImage::SizeType size;
  ItkImage::PointType origin;
  ItkImage::SpacingType spacing;
  ItkImage::DirectionType direction;
  for (unsigned axis = 0; axis < 3; ++axis) {
    size[axis] = static_cast<itk::SizeValueType>(grid.size[axis]);
    origin[axis] = grid.world_from_index(axis, 3);
    spacing[axis] = grid.spacing_mm()[axis];
    for (unsigned row = 0; row < 3; ++row) {
      direction(row, axis) = grid.world_from_index(row, axis) / spacing[axis];
    }
  }
  auto copy = ItkImage::New();
  copy->SetRegions(size);
  copy->SetOrigin(origin);
  copy->SetSpacing(spacing);
  copy->SetDirection(direction);
  copy->Allocate();
  std::ranges::copy(image.voxels(), copy->GetBufferPointer());
  return copy;
}

/// As `itk::ResampleImageFilter` takes it, to put the moving image on the fixed grid.
inline itk::AffineTransform<double, 3>::Pointer to_itk(const Affine& moving_from_fixed) {
  using Transform = itk::AffineTransform<double, 3>;
  Transform::MatrixType matrix;
  Transform::OutputVectorType offset;
  for (unsigned row = 0; row < 3; ++row) {
    offset[row] = moving_from_fixed(row, 3);
    for (unsigned column = 0; column < 3; ++column) {
      matrix(row, column) = moving_from_fixed(row, column);
    }
  }
  auto transform = Transform::New();
  transform->SetMatrix(matrix);
  transform->SetOffset(offset);
  return transform;
}

}  // namespace ninefold
