#include "pipeline/apply/resampler.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "kernels/backend.h"
#include "ninefold/error.h"
#include "pipeline/apply/frame_edges.h"
#include "pipeline/apply/frames_ahead.h"
#include "pipeline/apply/result_header.h"
#include "pipeline/apply/result_type.h"
#include "pipeline/io/image/intensities.h"
#include "pipeline/resample/resample.h"
#include "transforms/formatted.h"

namespace ninefold {
namespace {

using io::Voxels;
using io::VoxelType;

bool has_negatives(std::span<const float> values) {
  int any = 0;
#pragma omp simd reduction(| : any)
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    any |= values[i] < 0 ? 1 : 0;
  }
  return any != 0;
}

bool is_flat(const Voxels& voxels) {
  const std::size_t step = io::type_bytes(voxels.type());
  const std::span<std::byte> bytes = voxels.bytes();
  return std::memcmp(bytes.data(), bytes.data() + step, bytes.size() - step) == 0;
}

/// The first frames that are not flat, which stand for a series that may be far longer.
Voxels telling_frames(const io::ImageHeader& image, const io::FrameSource& stored) {
  if (image.frames == 1) {
    return stored(0);
  }
  constexpr std::int64_t kEnoughVoxels = 1 << 22;
  const std::int64_t count = image.grid.voxel_count();
  const Voxels kept(image.type,
                    count * std::clamp<std::int64_t>(kEnoughVoxels / count, 2, image.frames));
  std::int64_t filled = 0;
  for (std::int64_t i = 0; i < image.frames && filled < kept.count(); ++i) {
    const Voxels frame = stored(i);
    if (!is_flat(frame) || i + 1 == image.frames) {
      io::convert(frame, {}, kept.slice(filled, count));
      filled += count;
    }
  }
  return kept.slice(0, filled);
}

}  // namespace

void check_fill(const Resampling& resampling, const io::ImageHeader& image) {
  if (resampling.fill && (resampling.type || !std::isnan(*resampling.fill))) {
    require_fill_fits(*resampling.fill, resampling.type.value_or(image.value_type()));
  }
}

Resampler::Resampler(Backend& backend, const io::StoredImage& image,
                     const io::ImageHeader& reference, const Affine& moving_from_fixed,
                     const Resampling& resampling)
    : Resampler(backend, image.header, io::frames_of(image), reference, {moving_from_fixed},
                resampling) {}

Resampler::Resampler(Backend& backend, io::ImageHeader image, io::FrameSource stored,
                     const io::ImageHeader& reference, FramePoses poses,
                     const Resampling& resampling, io::Order order)
    : backend_(&backend),
      image_(std::move(image)),
      stored_(std::move(stored)),
      order_(order),
      poses_(std::move(poses)),
      resampling_(resampling),
      holds_labels_(finds_labels()) {
  if (holds_labels_ && resampling.interpolation == Interpolation::automatic) {
    resampling_.interpolation = Interpolation::label;
  } else if (resampling.interpolation == Interpolation::automatic && !poses_.each.empty() &&
             points_per_voxel(image_.grid, reference.grid, poses_.still.trend()).isOnes()) {
    // A linear blend would blur each frame by an amount that follows its motion.
    resampling_.interpolation = Interpolation::cubic;
  }
  header_.grid = reference.grid;
  header_.codes = reference.codes;
  header_.derivation = reference.derivation;
  header_.frames = image_.frames;
  header_.frame_step_s = image_.frame_step_s;
  header_.annotations = lasting_annotations(image_, reference, poses_.still, copies());
  header_.type = resampling.type ? *resampling.type : default_type();
  require_fill_fits(resampling.fill.value_or(0), header_.type);
  if (has_margin() && !poses_.still.is_linear()) {
    still_cover_ = covered_voxels(header_.grid, image_.grid, poses_.still);
  }
}

/// An interpolation that blends treats labels as any other values.
bool Resampler::finds_labels() const {
  const bool may_copy = copies() || resampling_.interpolation == Interpolation::automatic;
  const Size3& size = image_.grid.size;
  const std::int64_t step = order_ == io::Order::first_fastest ? 1 : size[1] * size[2];
  return may_copy &&
         (resampling_.interpolation == Interpolation::label ||
          image_.annotations.intent.is_labels() ||
          (image_.annotations.quantity == io::Quantity::unknown &&
           io::looks_like_labels(telling_frames(image_, stored_), image_.rescale, step)));
}

bool Resampler::copies() const {
  return resampling_.interpolation == Interpolation::nearest ||
         resampling_.interpolation == Interpolation::label;
}

/// The image's own, unless that is an integer which cannot hold NaN, or in which even the brightest
/// voxel could be averaged away.
VoxelType Resampler::default_type() const {
  const VoxelType own = image_.value_type();
  if (!io::is_integer(own)) {
    return own;
  }
  const double points = points_per_voxel(image_.grid, header_.grid, poses_.of(0).trend()).prod();
  bool vanishes = resampling_.interpolation == Interpolation::automatic && points > 1;
  for (std::int64_t i = 0; vanishes && i < image_.frames; ++i) {
    const Voxels frame = stored_(i);
    vanishes = io::visit_type(frame.type(), [&]<typename T>(T) {
      return std::ranges::all_of(
          frame.as<T>(), [&](T value) { return std::abs(static_cast<double>(value)) < points; });
    });
  }
  return vanishes || std::isnan(resampling_.fill.value_or(0)) ? VoxelType::float32 : own;
}

Voxels Resampler::sample(const Voxels& floats, const Move& move, float fill) const {
  const Mapping& pose = move.pose;
  const Image frame = Image::borrow(move.from, floats.as<float>());
  Voxels out(VoxelType::float32, move.to.voxel_count());
  resample_with_gaps(*backend_, has_margin() ? with_margin(frame) : frame, move.to, pose,
                     resampling_.interpolation, fill, out.as<float>(), move.tick);
  if (has_margin() && pose.is_linear()) {
    trim_margin(out.as<float>(), header_.grid, image_.grid, pose.first(), poses_.still.first(),
                fill);
  } else if (has_margin()) {
    trim_margin(out.as<float>(), header_.grid, image_.grid, pose, still_cover_, fill);
  }
  // A spline swings below zero beside an edge, where a magnitude has no meaning.
  if (!poses_.each.empty() && !has_negatives(frame.voxels())) {
    const std::span<float> values = out.as<float>();
#pragma omp simd
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      const float lifted = values[i] < 0 ? 0 : values[i];
      values[i] = values[i] == fill ? fill : lifted;
    }
  }
  return out;
}

Resampler::OnShare Resampler::ticker(std::int64_t index, const Monitor& monitor) const {
  return [this, index, &monitor](double share) {
    if (monitor.stop.stop_requested()) {
      throw Cancelled();
    }
    if (monitor.progress) {
      monitor.progress("resample",
                       (static_cast<double>(index) + share) / static_cast<double>(header_.frames));
    }
  };
}

double Resampler::fill_for(const Voxels& stored, const Mapping& pose) const {
  const bool to_integers = io::is_integer(header_.type);
  const bool is_unused = pose.is_linear() && poses_.each.empty() &&
                         (!to_integers || io::is_integer(stored.type())) &&
                         lies_within(image_.grid, header_.grid, pose.first());
  const double fill = resampling_.fill || is_unused
                          ? resampling_.fill.value_or(0)
                          : io::outside_value(stored, image_.rescale, image_.grid.size, order_,
                                              image_.annotations.quantity);
  if (to_integers && std::isnan(fill)) {
    throw InputError(
        formatted("--type: {} cannot hold the NaN that marks the image's missing data. Leave "
                  "--type out, or say with --fill what stands for it",
                  io::type_name(header_.type)));
  }
  return fill;
}

Voxels Resampler::moved(const Voxels& stored, const Move& move, double fill) const {
  if (copies() && (holds_labels_ || io::is_integer(stored.type())) &&
      header_.type != VoxelType::float32 && outgrows_floats(stored, fill)) {
    return copied_exactly(
        stored, image_.rescale, header_.type, fill,
        [&](const Voxels& floats, float outside) { return sample(floats, move, outside); });
  }
  Voxels out = sample(io::as_floats(stored, image_.rescale), move, static_cast<float>(fill));
  if (io::is_integer(header_.type) && !io::is_integer(stored.type())) {
    std::ranges::replace_if(
        out.as<float>(), [](float value) { return std::isnan(value); }, static_cast<float>(fill));
  }
  return out;
}

Voxels Resampler::in_pieces(const io::StridedArray& stored, std::span<const Piece> pieces,
                            const Move& whole, double fill) const {
  const Voxels out(header_.type, whole.to.voxel_count());
  const auto make = [&](const Piece& piece, const OnShare& tick) {
    const Voxels own = piece.image.taken_from(stored);
    const Move move{piece.image.within(whole.from), piece.result.within(whole.to), whole.pose,
                    tick};
    const bool is_plain = io::is_integer(own.type()) && is_flat(own) &&
                          lies_within(move.from, move.to, move.pose.first());
    if (is_plain) {  // As most of a mask is.
      const Voxels one(header_.type, 1);
      io::convert(own.slice(0, 1), image_.rescale, one);
      piece.result.fill(one, whole.to.size, out);
    } else {
      piece.result.put(in_type(moved(own, move, fill), header_.type), whole.to.size, out);
    }
  };
  // Progress is told on the calling thread alone. Few pieces may be large, and tell their own.
  const HostThreads& host = backend_->host();
  const std::int64_t count = std::ssize(pieces);
  const std::int64_t at_once = count < 16 ? 1 : std::int64_t{16} * host.count();
  for (std::int64_t first = 0; first < count; first += at_once) {
    const OnShare tick = [&](double share) {
      whole.tick(std::min((static_cast<double>(first) + share * static_cast<double>(at_once)) /
                              static_cast<double>(count),
                          1.0));
    };
    host.each(std::min(at_once, count - first),
              [&](std::int64_t i) { make(pieces[first + i], at_once == 1 ? tick : OnShare()); });
    tick(1);
  }
  return out;
}

Voxels Resampler::resampled(const Voxels& stored, const Mapping& pose, const OnShare& tick) const {
  tick(0);
  if (holds_labels_ && copies() && header_.type != image_.value_type()) {
    check_labels(stored, image_.rescale, header_.type);
  }
  const double fill = fill_for(stored, pose);
  const Grid& grid = image_.grid;
  const io::StridedArray array = io::array_of(stored, grid.size, order_);
  const std::vector<Piece> pieces = pose.is_linear() && poses_.each.empty()
                                        ? pieces_of(grid, header_.grid, pose.first(),
                                                    resampling_.interpolation, backend_->is_gpu())
                                        : std::vector<Piece>();
  const Move whole{grid, header_.grid, pose, tick};
  return pieces.empty()
             ? moved(order_ == io::Order::first_fastest ? stored : io::gather(array), whole, fill)
             : in_pieces(array, pieces, whole, fill);
}

Voxels Resampler::frame(std::int64_t index, const Monitor& monitor) const {
  return resampled(stored_(index), poses_.of(index), ticker(index, monitor));
}

io::FrameSource Resampler::frames(const Monitor& monitor) const {
  const std::int64_t at_once =
      std::min(frames_at_once(std::max(image_.grid.voxel_count(), header_.grid.voxel_count())),
               header_.frames);
  if (at_once == 1) {
    return [this, &monitor](std::int64_t index) {
      const Voxels voxels = frame(index, monitor);
      return header_.frames == 1 ? voxels : in_type(voxels, header_.type);
    };
  }
  // Progress is told on the calling thread alone.
  const FrameMaker make = [this, quiet = Monitor{{}, monitor.stop}](std::int64_t index,
                                                                    const Voxels& stored) {
    return in_type(resampled(stored, poses_.of(index), ticker(index, quiet)), header_.type);
  };
  return [this, &monitor,
          made = frames_ahead(stored_, make, header_.frames, at_once)](std::int64_t index) {
    Voxels voxels = made(index);
    ticker(index, monitor)(1);
    return voxels;
  };
}

io::StoredImage Resampler::whole(const Monitor& monitor) const {
  if (header_.frames == 1) {
    return {.header = header_, .voxels = in_type(frame(0, monitor), header_.type)};
  }
  const std::int64_t count = header_.grid.voxel_count();
  const Voxels voxels(header_.type, count * header_.frames);
  const io::FrameSource made = frames(monitor);
  for (std::int64_t i = 0; i < header_.frames; ++i) {
    io::convert(made(i), {}, voxels.slice(i * count, count));
  }
  return {.header = header_, .voxels = voxels};
}

}  // namespace ninefold
