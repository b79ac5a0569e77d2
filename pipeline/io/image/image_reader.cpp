#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeline/io/base/refuse.h"
#include "pipeline/io/base/text.h"
#include "pipeline/io/image/image_file.h"
#include "pipeline/io/image/image_source.h"
#include "pipeline/io/image/intensities.h"
#include "pipeline/io/image/series_signal.h"
#include "pipeline/scan/finite.h"
#include "transforms/formatted.h"

namespace ninefold::io {
namespace {

namespace fs = std::filesystem;

/// Small enough to stay in the cache between inflating and converting.
constexpr std::int64_t kPieceVoxels = 1 << 17;

class RunReader {
 public:
  explicit RunReader(const VoxelRun& run) : run_(run), stream_(run.file, run.coding, run.offset) {
    stream_.skip(run.skip);
  }
  void read(const Voxels& out) {
    if (stream_.read(out.bytes()) < out.bytes().size()) {
      refuse_damaged(run_.file, "it is truncated, and holds fewer voxels than its header claims");
    }
    if (run_.big_endian) {
      swap_bytes(out);
    }
  }
  void skip(std::int64_t bytes) { stream_.skip(bytes); }
  void finish() { stream_.finish(); }

 private:
  VoxelRun run_;
  InputStream stream_;
};

/// To go back, it starts the file anew.
FrameSource frames_of_run(const VoxelRun& run, const ImageHeader& header) {
  return [run, type = header.type, count = header.grid.voxel_count(), last = header.frames - 1,
          open = std::shared_ptr<RunReader>(), next = std::int64_t{0}](std::int64_t index) mutable {
    std::shared_ptr<RunReader> reader = std::move(open);  // One that throws is not used again.
    if (!reader || index < next) {
      reader = std::make_shared<RunReader>(run);
      next = 0;
    }
    Voxels frame(type, count);
    reader->skip((index - next) * std::ssize(frame.bytes()));
    reader->read(frame);
    if (index == last) {
      reader->finish();
    }
    open = std::move(reader);
    next = index + 1;
    return frame;
  };
}

void require_room(const fs::path& path, std::int64_t count, VoxelType type) {
  require_memory(static_cast<double>(count) * static_cast<double>(type_bytes(type)),
                 path.string() + ": the image");
}

void require_values(const ImageSource& source, const fs::path& path) {
  if (!source.unreadable.empty()) {
    refuse(path, "{}", source.unreadable);
  }
}

/// Calls `visit(frame, first, piece)` over the whole image in order. The frames that are not
/// wanted are read too, because the checksum comes after the last.
template <typename Visit>
void for_each_piece(const ImageSource& source, const fs::path& path, const Visit& visit) {
  const ImageHeader& header = source.header;
  const std::int64_t count = header.grid.voxel_count();
  std::optional<RunReader> reader;
  if (const auto* run = std::get_if<VoxelRun>(&source.voxels)) {
    reader.emplace(*run);
  }
  const Voxels store = reader ? Voxels(header.type, kPieceVoxels) : read_voxels(source, path);
  for (std::int64_t frame = 0; frame < header.frames; ++frame) {
    for (std::int64_t first = 0; first < count; first += kPieceVoxels) {
      const Voxels piece =
          store.slice(reader ? 0 : (frame * count) + first, std::min(kPieceVoxels, count - first));
      if (reader) {
        reader->read(piece);
      }
      visit(frame, first, piece);
    }
  }
  if (reader) {
    reader->finish();
  }
}

/// Calls `also(frame, piece)` on the way.
template <typename Also>
Voxels read_frame(const ImageSource& source, const fs::path& path, std::int64_t index,
                  const Also& also) {
  const ImageHeader& header = source.header;
  if (header.frames == 1 && header.type == VoxelType::float32 && header.rescale.is_identity()) {
    return read_voxels(source, path);
  }
  Voxels floats(VoxelType::float32, header.grid.voxel_count());
  for_each_piece(source, path, [&](std::int64_t frame, std::int64_t first, const Voxels& piece) {
    if (frame == index) {
      convert(piece, header.rescale, floats.slice(first, piece.count()));
    }
    also(frame, piece);
  });
  return floats;
}

/// At each voxel, over the frames that have a value there.
Voxels read_mean(const ImageSource& source, const fs::path& path) {
  Voxels mean(VoxelType::float32, source.header.grid.voxel_count());
  const Voxels counts(VoxelType::float32, mean.count());
  std::ranges::fill(mean.as<float>(), 0);
  std::ranges::fill(counts.as<float>(), 0);
  const Voxels addend(VoxelType::float32, kPieceVoxels);
  for_each_piece(source, path, [&](std::int64_t, std::int64_t first, const Voxels& piece) {
    const Voxels values = addend.slice(0, piece.count());
    convert(piece, source.header.rescale, values);
    float* sum = mean.as<float>().data() + first;
    float* count = counts.as<float>().data() + first;
    for (const float value : values.as<float>()) {
      *sum++ += std::isfinite(value) ? value : 0;
      *count++ += std::isfinite(value) ? 1 : 0;
    }
  });
  std::ranges::transform(mean.as<float>(), counts.as<float>(), mean.as<float>().begin(),
                         std::divides());
  return mean;
}

/// Frame 0, unless it has little of the series' signal, as before a tracer arrives.
Voxels read_default_frame(ImageSource& source, const fs::path& path, const ReadOptions& options) {
  ImageHeader& header = source.header;
  SeriesSignal signal(header.frames, header.rescale);
  Voxels first = read_frame(
      source, path, 0, [&](std::int64_t frame, const Voxels& piece) { signal.add(frame, piece); });
  if (!signal.first_frame_is_faint()) {
    header.warnings.push_back(file_note(
        "first_frame", path, {{"frames", header.frames}, {"option", options.option_prefix}}));
    return first;
  }
  header.warnings.push_back(file_note(
      "mean_frame", path, {{"frames", header.frames}, {"option", options.option_prefix}}));
  first = {};
  return read_mean(source, path);
}

Voxels read_floats(ImageSource& source, const fs::path& path, const ReadOptions& options) {
  const ImageHeader& header = source.header;
  require_values(source, path);
  require_room(path, header.grid.voxel_count(), VoxelType::float32);
  if (!options.frame && header.frames > 1) {
    return read_default_frame(source, path, options);
  }
  const FrameChoice choice = options.frame.value_or(FrameChoice{});
  if (choice.mean) {
    return read_mean(source, path);
  }
  if (choice.index < 0 || choice.index >= header.frames) {
    refuse(path, "it has no frame {}. Give {}frame a number from 0 to {}, or mean", choice.index,
           options.option_prefix, header.frames - 1);
  }
  return read_frame(source, path, choice.index, [](std::int64_t, const Voxels&) {});
}

/// Picks out NaN, infinity and CT padding.
auto is_void(const Background& background) {
  const float lowest = background.is_air ? kPaddingBelowHu : std::numeric_limits<float>::lowest();
  return [lowest](float value) {
    return !(value >= lowest && value <= std::numeric_limits<float>::max());
  };
}

LoadedImage load_frame(ImageSource source, const fs::path& path, const ReadOptions& options) {
  const Voxels floats = read_floats(source, path, options);
  const std::span<float> values = floats.as<float>();
  const Background background = find_background(values, source.header.grid.size);
  if (background.is_air || !is_integer(source.header.type)) {
    const auto is_replaced = [&, is_empty = is_void(background)](float value) {
      return is_empty(value) && (std::isfinite(value) || !options.keep_gaps);
    };
    std::ranges::replace_if(values, is_replaced, background.value);
  }
  Image image(source.header.grid, std::shared_ptr<const float>(floats.memory(), values.data()));
  return {.image = std::move(image), .header = std::move(source.header)};
}

}  // namespace

Voxels read_voxels(const ImageSource& source, const fs::path& path) {
  require_values(source, path);
  const ImageHeader& header = source.header;
  const std::int64_t count = header.grid.voxel_count() * header.frames;
  require_room(path, count, header.type);
  if (const auto* decode = std::get_if<VoxelDecoder>(&source.voxels)) {
    return (*decode)();
  }
  Voxels voxels(header.type, count);
  RunReader reader(std::get<VoxelRun>(source.voxels));
  reader.read(voxels);
  reader.finish();
  return voxels;
}

FrameChoice parse_frame(std::string_view text) {
  if (text == "mean") {
    return {.mean = true};
  }
  const auto number = to_number(text);
  if (!number || *number < 0 || *number > 1e15 || *number != std::floor(*number)) {
    throw InputError(formatted("'{}' is not a frame. Give a number from 0, or mean", text));
  }
  return {.index = static_cast<std::int64_t>(*number)};
}

Vector3 parse_spacing(std::string_view text) {
  std::vector<double> sizes;
  for (const std::string_view word : split(text, ",x ")) {
    sizes.push_back(to_number(word).value_or(0));
  }
  if ((sizes.size() != 1 && sizes.size() != 3) || std::ranges::min(sizes) <= 0) {
    throw InputError(formatted(
        "'{}' is not a voxel size. Give three positive numbers in mm, such as 0.5,0.5,2", text));
  }
  return sizes.size() == 1 ? Vector3::Constant(sizes[0]) : Vector3(sizes.data());
}

ImageHeader read_header(const fs::path& path, const ReadOptions& options) {
  return open_image(path, options).header;
}

OpenedImage::OpenedImage(const fs::path& path, const ReadOptions& options)
    : path_(path), source_(std::make_shared<const ImageSource>(open_image(path, options))) {}

const ImageHeader& OpenedImage::header() const { return source_->header; }

StoredImage OpenedImage::read() const {
  return {.header = source_->header, .voxels = read_voxels(*source_, path_)};
}

FrameSource frames_of(const StoredImage& image) {
  return [voxels = image.voxels, count = image.header.grid.voxel_count()](std::int64_t index) {
    return voxels.slice(index * count, count);
  };
}

bool OpenedImage::streams() const {
  return std::holds_alternative<VoxelRun>(source_->voxels) || source_->one_frame;
}

bool OpenedImage::is_deflated() const {
  const auto* run = std::get_if<VoxelRun>(&source_->voxels);
  return run != nullptr && run->coding == InputStream::Coding::deflate;
}

FrameSource OpenedImage::frames() const {
  if (!streams()) {
    return frames_of(read());
  }
  require_values(*source_, path_);
  require_room(path_, header().grid.voxel_count(), header().type);
  const auto* run = std::get_if<VoxelRun>(&source_->voxels);
  return run != nullptr ? frames_of_run(*run, header()) : source_->one_frame;
}

StoredImage read_stored(const fs::path& path, const ReadOptions& options) {
  return OpenedImage(path, options).read();
}

LoadedImage read_image(const fs::path& path, const ReadOptions& options) {
  return load_frame(open_image(path, options), path, options);
}

LoadedImage copy_image(const StoredImage& image, const fs::path& name, const ReadOptions& options) {
  const VoxelDecoder copy = [&] {
    Voxels voxels(image.voxels.type(), image.voxels.count());
    std::ranges::copy(image.voxels.bytes(), voxels.bytes().begin());
    return voxels;
  };
  return load_frame({.header = image.header, .voxels = copy}, name, options);
}

Image with_clean_background(const Image& image) {
  if (are_finite(image.voxels(), kPaddingBelowHu)) {
    return image;
  }
  const Background background = find_background(image.voxels(), image.grid().size);
  if (std::ranges::none_of(image.voxels(), is_void(background))) {
    return image;
  }
  std::vector<float> values(image.voxels().size());
  std::ranges::replace_copy_if(image.voxels(), values.begin(), is_void(background),
                               background.value);
  return {image.grid(), std::move(values)};
}

float background_value(const Image& image) {
  return find_background(image.voxels(), image.grid().size).value;
}

std::string library_versions() { return NINEFOLD_IO_LIBRARIES; }

}  // namespace ninefold::io
