// The formats that an itk::ImageIOBase describes: MetaImage, MGH and MINC2.
#include <hdf5.h>
#include <itkMGHImageIO.h>
#include <itkMINCImageIO.h>
#include <itkMetaDataObject.h>
#include <itkMetaImageIO.h>

#include "pipeline/io/grids.h"
#include "pipeline/io/itk/readers.h"
#include "pipeline/io/refuse.h"
#include "pipeline/io/text.h"

namespace ninefold::io::itk_side {
namespace {

template <typename Call>
void call_itk(const fs::path& path, const Call& call) {
  const LibraryLock lock;
  try {
    call();
  } catch (const itk::ExceptionObject& error) {
    refuse_damaged(path, cause_in(error.GetDescription()));
  }
}

VoxelType component_type(const itk::ImageIOBase& io, const fs::path& path) {
  using enum itk::IOComponentEnum;
  switch (io.GetComponentType()) {
    case UCHAR:
      return VoxelType::uint8;
    case CHAR:
      return VoxelType::int8;
    case USHORT:
      return VoxelType::uint16;
    case SHORT:
      return VoxelType::int16;
    case UINT:
      return VoxelType::uint32;
    case INT:
      return VoxelType::int32;
    case ULONG:
    case ULONGLONG:
      return VoxelType::uint64;
    case LONG:
    case LONGLONG:
      return VoxelType::int64;
    case FLOAT:
      return VoxelType::float32;
    case DOUBLE:
      return VoxelType::float64;
    default:
      refuse(path, "its voxel type is not supported. Save it as float32");
  }
}

/// Components count as frames here. A caller refuses them where they are not.
ImageSource describe(itk::ImageIOBase& io, const fs::path& path, const std::string& format) {
  io.SetFileName(path.string());
  call_itk(path, [&] { io.ReadImageInformation(); });
  ImageSource source;
  ImageHeader& header = source.header;
  header.format = format;
  header.type = component_type(io, path);
  header.frames = io.GetNumberOfComponents();
  header.grid.size = {1, 1, 1};
  const unsigned rank = io.GetNumberOfDimensions();
  for (unsigned axis = 0; axis < rank; ++axis) {
    const auto length = static_cast<std::int64_t>(io.GetDimensions(axis));
    if (axis < 3) {
      header.grid.size.at(axis) = length;
      header.grid.world_from_index(axis, 3) = io.GetOrigin(axis);
      for (unsigned row = 0; row < std::min(rank, 3U); ++row) {
        header.grid.world_from_index(row, axis) = io.GetDirection(axis)[row] * io.GetSpacing(axis);
      }
    } else if (axis == 3) {
      header.frames *= length;
      header.frame_step_s = io.GetSpacing(axis);
    } else if (length > 1) {
      refuse_non_scalar(path, "more than four axes");
    }
  }
  return source;
}

VoxelDecoder decoder_of(const itk::ImageIOBase::Pointer& io, const ImageHeader& header) {
  return [io, header] {
    const Voxels voxels(header.type, header.grid.voxel_count() * header.frames);
    itk::ImageIORegion whole(io->GetNumberOfDimensions());
    for (unsigned axis = 0; axis < io->GetNumberOfDimensions(); ++axis) {
      whole.SetSize(axis, io->GetDimensions(axis));
    }
    io->SetIORegion(whole);
    call_itk(io->GetFileName(), [&] { io->Read(voxels.bytes().data()); });
    return with_frames_last(voxels, 1, io->GetNumberOfComponents());
  };
}

template <typename T>
std::optional<T> metadata(const itk::ImageIOBase& io, const std::string& key) {
  T value{};
  return itk::ExposeMetaData(io.GetMetaDataDictionary(), key, value) ? std::optional(value)
                                                                     : std::nullopt;
}

/// The header's last field is the one that names the data.
std::int64_t metaimage_header_bytes(const fs::path& path) {
  const std::string start = read_start(path, 1 << 20);
  const std::size_t last_field = start.find("ElementDataFile");
  if (last_field == std::string::npos) {
    refuse_damaged(path, "its header has no ElementDataFile");
  }
  // MetaIO reads a number up to a decimal comma, and drops the rest without a word.
  for (const std::string_view line : split(std::string_view(start).substr(0, last_field), "\r\n")) {
    const std::size_t mark = line.find('=');
    if (std::ranges::count(
            split("ElementSpacing ElementSize Offset Origin Position TransformMatrix"),
            trim(line.substr(0, mark))) > 0) {
      to_numbers(line.substr(mark + 1), path);
    }
  }
  return static_cast<std::int64_t>(std::min(start.find('\n', last_field), start.size())) + 1;
}

}  // namespace

ImageSource open_metaimage(const fs::path& path) {
  const std::int64_t header_bytes = metaimage_header_bytes(path);
  const auto io = itk::MetaImageIO::New();
  ImageSource source = describe(*io, path, "MetaImage");
  ImageHeader& header = source.header;
  if (io->GetNumberOfComponents() > 1) {
    refuse_non_scalar(path, "a vector or a colour at each voxel");
  }
  const MetaImage& meta = *io->GetMetaImagePointer();
  const std::string data = meta.ElementDataFileName();
  if (!meta.BinaryData() || data.starts_with("LIST") || data.find('%') != std::string::npos) {
    source.voxels = decoder_of(io.GetPointer(), header);
    return source;
  }
  VoxelRun run{
      .file = path,
      .coding = meta.CompressedData() ? InputStream::Coding::deflate : InputStream::Coding::raw,
      .offset = header_bytes,
      .big_endian = meta.BinaryDataByteOrderMSB()};
  if (lower_case(data) != "local") {
    run.file = path.parent_path() / data;
    run.offset = 0;
    header.files = {path, run.file};
    require_data_file(path, run.file);
  }
  if (meta.HeaderSize() > 0) {
    run.offset = meta.HeaderSize();
  } else if (meta.HeaderSize() < 0 && !meta.CompressedData()) {  // The voxels end the file.
    run.offset = static_cast<std::int64_t>(fs::file_size(run.file) - io->GetImageSizeInBytes());
  }
  source.voxels = run;
  return source;
}

ImageSource open_mgh(const fs::path& path) {
  const auto io = itk::MGHImageIO::New();
  ImageSource source = describe(*io, path, "MGH");
  source.header.frame_step_s = metadata<float>(*io, "TR").value_or(0) / 1e3;
  return source;
}

ImageSource open_minc(const fs::path& path) {
  {
    const LibraryLock lock;
    const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
    const bool minc = H5Lexists(file, "minc-2.0", H5P_DEFAULT) > 0;
    H5Fclose(file);
    if (!minc) {
      refuse(path, "it is an HDF5 file, but is truncated or not a MINC2 image");
    }
  }
  const auto io = itk::MINCImageIO::New();
  ImageSource source = describe(*io, path, "MINC2");
  const auto time_step = metadata<double>(*io, "tstep");
  if (io->GetNumberOfComponents() > 1 && !time_step) {
    refuse_non_scalar(path, "a vector or a colour at each voxel");
  }
  source.header.frame_step_s = time_step.value_or(1);
  Affine& matrix = source.header.grid.world_from_index;
  matrix = flip_xy() * matrix;
  source.itk_differs = "they can take MINC's RAS coordinates for LPS";
  source.voxels = decoder_of(io.GetPointer(), source.header);
  return source;
}

}  // namespace ninefold::io::itk_side
