#include "pipeline/io/image/vector_image.h"

#include <tbb/parallel_for.h>

#include <algorithm>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/image/image_writer.h"

namespace ninefold::io {

VectorImage read_vectors(const std::filesystem::path& path) {
  ImageSource source = open_image(path, {});
  const ImageHeader& header = source.header;
  if (source.vectors == Vectors::foreign) {
    refuse(path,
           "its vectors are not displacements of ITK's or of FSL's. Have its maker write it as "
           "one of those: FNIRT's coefficients, for one, become a field with `fnirtfileutils "
           "--withaff`");
  }
  if (source.vectors == Vectors::none && !source.unreadable.empty()) {
    refuse(path, "it is no displacement field: {}", source.unreadable);
  }
  if (header.frames != 3) {
    refuse(path,
           "it is an image with {} component{} at each voxel, where a transform is needed. Images "
           "that are warps have three",
           header.frames, header.frames == 1 ? "" : "s");
  }
  const std::int64_t count = header.grid.voxel_count();
  require_memory(2.0 * sizeof(Float3) * static_cast<double>(count), path.string() + ": the field");
  source.unreadable.clear();
  const Voxels floats = as_floats(read_voxels(source, path), header.rescale);
  VectorImage image{header, source.vectors == Vectors::none ? Vectors::frames : source.vectors,
                    std::vector<Float3>(count)};
  const std::int64_t part = source.is_interleaved ? 1 : count;
  for (std::int64_t i = 0; i < count; ++i) {
    const float* x = &floats.as<float>()[source.is_interleaved ? 3 * i : i];
    image.vectors[i] = {x[0], x[part], x[2 * part]};
  }
  return image;
}

void write_vectors(const std::filesystem::path& path, const ImageHeader& nodes, Vectors kind,
                   std::span<const Float3> vectors, OutputSet* set) {
  ImageHeader header;
  header.grid = nodes.grid;
  header.codes = nodes.codes;
  header.frames = 3;
  header.annotations.intent.code = kind == Vectors::fnirt ? Intent::kFnirtField : Intent::kVectors;
  // NIfTI has all of x first, and in the other formats a voxel's numbers lie together.
  const bool is_nifti = output_format(path).format == ImageFormat::nifti;
  const std::span numbers(&vectors.front().x, 3 * vectors.size());
  const Voxels part(VoxelType::float32, is_nifti ? std::ssize(vectors) : 0);
  const auto third = [&](std::int64_t which) {
    if (!is_nifti) {
      return Voxels::view(numbers.subspan(which * vectors.size(), vectors.size()),
                          VoxelType::float32);
    }
    const std::span out = part.as<float>();
    tbb::parallel_for(std::size_t{0}, out.size(),
                      [&](std::size_t i) { out[i] = numbers[(3 * i) + which]; });
    return Voxels(part);
  };
  write_frames(path, header, third, set);
}

bool names_vector_image(const std::filesystem::path& path) {
  return std::ranges::any_of(
      split(".nii .nii.gz .nrrd .nhdr .mha .mhd .hdr .img"),
      [name = lower_case(path.string())](auto ending) { return name.ends_with(ending); });
}

}  // namespace ninefold::io
