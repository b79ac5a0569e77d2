#pragma once

#include <span>

#include "pipeline/io/gdcm/dicom.h"
#include "pipeline/io/gdcm/dicom_tags.h"

// Diffusion gradients, from the standard's attributes and from the makers' own.
namespace ninefold::io::gdcm_side {

/// `slice` has its orientation.
SliceDiffusion slice_diffusion(const FrameTags& tags, const DicomSlice& slice);

/// `slices` are those of so many `frames`, in the order of their planes. The table is empty for a
/// series that states no b-value.
Diffusion diffusion_table(std::span<const StackedSlice> slices, std::int64_t frames);

}  // namespace ninefold::io::gdcm_side
