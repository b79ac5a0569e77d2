#include "ninefold/engine.h"

#include <algorithm>
#include <format>
#include <mutex>

#include "pipeline/device.h"
#include "pipeline/io/image_file.h"
#include "pipeline/registration.h"
#include "pipeline/resample.h"
#include "pipeline/shared_volume.h"

namespace ninefold {

struct Engine::State {
  std::shared_ptr<Backend> backend;
  std::mutex turn;
};

struct Prepared::State {
  std::shared_ptr<Backend> backend;
  std::shared_ptr<const Subject> subject;
};

Engine::Engine(const Device& device) : state_(std::make_shared<State>()) {
  state_->backend = open_backend(device);
}

std::string Engine::device() const { return backend_name(*state_->backend); }

Prepared Engine::prepare(const Scan& scan) const {
  const Scan clean{io::with_clean_background(scan.image), scan.mask};
  const std::scoped_lock lock(state_->turn);
  Prepared prepared;
  prepared.state_ = std::make_shared<const Prepared::State>(
      Prepared::State{state_->backend, ninefold::prepare(*state_->backend, clean)});
  return prepared;
}

namespace {

Prepared prepare_as(const Engine& engine, const Scan& scan, std::string_view role) {
  try {
    return engine.prepare(scan);
  } catch (const InputError& error) {
    throw InputError(std::format("the {} scan: {}", role, error.what()));
  }
}

}  // namespace

Result Engine::align(const Scan& fixed, const Scan& moving, const Options& options,
                     const Monitor& monitor) const {
  return align(prepare_as(*this, fixed, "fixed"), moving, options, monitor);
}

Result Engine::align(const Prepared& fixed, const Scan& moving, const Options& options,
                     const Monitor& monitor) const {
  if (!fixed.state_ || fixed.state_->backend != state_->backend) {
    throw InputError("the fixed scan was not prepared by this engine. Prepare it again here");
  }
  validate(options);
  const Prepared other = prepare_as(*this, moving, "moving");
  const std::scoped_lock lock(state_->turn);
  if (monitor.stop.stop_requested()) {
    throw Cancelled();
  }
  return register_subjects(*state_->backend, *fixed.state_->subject, *other.state_->subject,
                           options, monitor);
}

Fitness Engine::evaluate_grid(const Scan& fixed, const Scan& moving, Options options,
                              const Monitor& monitor) const {
  if (!options.search.grid) {
    throw InputError("there is no grid to evaluate. Set options.search.grid");
  }
  options.search.refine = false;
  options.search.keep_fitness = true;
  return align(fixed, moving, options, monitor).fitness.value();
}

Image Engine::resample(const Image& image, const Grid& reference, const Affine& moving_from_fixed,
                       Interpolation interpolation, std::optional<float> fill) const {
  if (!moving_from_fixed.matrix().allFinite() || std::ranges::min(reference.size) < 1) {
    throw InputError("resampling needs a finite transform, and a reference grid with voxels");
  }
  const io::Voxels voxels(io::VoxelType::float32, reference.voxel_count());
  Image resampled(reference,
                  std::shared_ptr<const float>(voxels.memory(), voxels.as<float>().data()));
  const float background = interpolation == Interpolation::label ? 0 : io::background_value(image);
  const std::scoped_lock lock(state_->turn);
  ninefold::resample(*state_->backend, image, reference, moving_from_fixed, interpolation,
                     fill.value_or(background), voxels.as<float>());
  return resampled;
}

Image Engine::convolve(const Image& image, const Size3& stencil_size,
                       const std::vector<float>& stencil) const {
  const auto fits = [](std::int64_t n) { return n % 2 == 1 && n <= kMaxStencilSize; };
  if (!std::ranges::all_of(stencil_size, fits)) {
    throw InputError(std::format("a stencil's sizes must be odd and at most {}, not {} x {} x {}",
                                 kMaxStencilSize, stencil_size[0], stencil_size[1],
                                 stencil_size[2]));
  }
  const Image weights = Image::borrow({.size = stencil_size}, stencil);
  const std::scoped_lock lock(state_->turn);
  Backend& backend = *state_->backend;
  const Volume in = share(backend, image);
  const Volume taps = share(backend, weights);
  const Buffer<float> out = backend.allocate<float>(image.grid().voxel_count());
  backend.convolve({in.view(), taps.view(), out.data()});
  return {image.grid(), backend.download(out)};
}

}  // namespace ninefold
