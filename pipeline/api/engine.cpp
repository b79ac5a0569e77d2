#include "ninefold/engine.h"

#include <algorithm>

#include "pipeline/apply/resampler.h"
#include "pipeline/device/devices.h"
#include "pipeline/realign/realign.h"
#include "pipeline/registration.h"
#include "pipeline/resample/jacobian.h"
#include "pipeline/resample/resample.h"
#include "pipeline/scan/shared_volume.h"
#include "pipeline/scan/valid_grid.h"
#include "pipeline/template/template.h"
#include "transforms/formatted.h"

namespace ninefold {

struct Engine::State {
  explicit State(const Device& device) : devices(device) { devices.open(); }

  Devices devices;

  const std::shared_ptr<Backend>& opened() { return devices.open().front(); }

  static Scan cleaned(const Backend& backend, Scan scan) {
    backend.host().within([&] { scan.image = io::with_clean_background(scan.image); });
    return scan;
  }

  static std::shared_ptr<const PreparedScan> prepare(Backend& backend, const Scan& clean,
                                                     std::string_view name) {
    try {
      return ninefold::prepare(backend, clean);
    } catch (const InputError& error) {
      throw InputError(formatted("{}: {}", name, error.what()));
    }
  }

  /// The fixed scan is given in one of the two ways.
  Result align(const Scan* fixed, std::shared_ptr<const PreparedScan> prepared, const Scan& moving,
               const Options& options, const Monitor& monitor) {
    validate(options);
    const auto backend = devices.lease(monitor);
    // Both first, or one scan's check would wait for threads that the other's upload has taken.
    std::optional<Scan> one;
    Scan other = moving;
    backend->host().together({[&] { one = fixed != nullptr ? cleaned(*backend, *fixed) : one; },
                              [&] { other = cleaned(*backend, moving); }});
    std::shared_ptr<const PreparedScan> moved;
    backend->host().together(
        {[&] { prepared = one ? prepare(*backend, *one, "the fixed scan") : prepared; },
         [&] { moved = prepare(*backend, other, "the moving scan"); }});
    Result result = register_scans(*backend, *prepared, *moved, options, monitor);
    result.device = devices.describe(*opened());
    return result;
  }
};

struct Prepared::State {
  std::shared_ptr<Backend> backend;
  std::shared_ptr<const PreparedScan> scan;
};

Engine::Engine(const Device& device) : state_(std::make_shared<State>(device)) {}

std::string Engine::device() const { return state_->devices.describe(*state_->opened()); }

Prepared Engine::prepare(const Scan& scan) const {
  Prepared prepared;
  const auto backend = state_->devices.lease();
  prepared.state_ = std::make_shared<const Prepared::State>(Prepared::State{
      state_->opened(), State::prepare(*backend, State::cleaned(*backend, scan), "the scan")});
  return prepared;
}

Result Engine::align(const Scan& fixed, const Scan& moving, const Options& options,
                     const Monitor& monitor) const {
  return state_->align(&fixed, nullptr, moving, options, monitor);
}

Result Engine::align(const Prepared& fixed, const Scan& moving, const Options& options,
                     const Monitor& monitor) const {
  if (!fixed.state_ || fixed.state_->backend != state_->opened()) {
    throw InputError(
        "the fixed scan was not prepared by this engine, in this process. Prepare it again here");
  }
  return state_->align(nullptr, fixed.state_->scan, moving, options, monitor);
}

Realignment Engine::realign(const Series& series, const Reference& reference,
                            const Monitor& monitor) const {
  validate(series.count, reference);
  Realignment made = ninefold::realign(*state_->devices.lease(monitor), series, reference, monitor);
  made.device = device();
  return made;
}

ScanSet ScanSet::of(std::vector<Scan> scans) {
  const auto held = std::make_shared<const std::vector<Scan>>(std::move(scans));
  return {std::ssize(*held), [held](std::int64_t index) { return held->at(index); }};
}

Template Engine::make_template(const ScanSet& scans, const TemplateOptions& options,
                               const Monitor& monitor) const {
  validate(scans.count, options);
  const auto backend = state_->devices.lease(monitor);
  const auto load = [&](std::int64_t index) {
    const Scan scan = scans.scan(index);
    return TemplateSource{State::cleaned(*backend, scan), scan.image};
  };
  Template made = ninefold::make_template(*backend, {scans.count, load}, options, monitor);
  made.device = device();
  return made;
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
  return resample(image, reference, TransformChain{moving_from_fixed}, interpolation, fill);
}

Image Engine::resample(const Image& image, const Grid& reference, const Result& result,
                       Interpolation interpolation, std::optional<float> fill) const {
  return resample(image, reference, chain_of(result), interpolation, fill);
}

Image Engine::resample(const Image& image, const Grid& reference,
                       const TransformChain& moving_from_fixed, Interpolation interpolation,
                       std::optional<float> fill) const {
  const auto backend = state_->devices.lease();
  Mapping mapping;
  backend->host().within([&] { mapping = mapping_of(moving_from_fixed); });
  io::ImageHeader target;
  target.grid = checked(reference);
  if (!fill && !overlaps(image.grid(), reference, mapping)) {
    throw InputError("the image does not overlap the reference. Check the transform");
  }
  io::StoredImage stored{{}, io::Voxels::view(image.voxels(), io::VoxelType::float32)};
  stored.header.grid = image.grid();
  const io::Voxels voxels = Resampler(*backend, stored.header, io::frames_of(stored), target,
                                      {mapping}, {interpolation, {}, fill})
                                .frame(0);
  return {reference, std::shared_ptr<const float>(voxels.memory(), voxels.as<float>().data())};
}

Image Engine::jacobian(const TransformChain& moving_from_fixed, const Grid& fixed) const {
  std::optional<Image> volumes;
  state_->devices.lease()->host().within(
      [&] { volumes = jacobian_of(mapping_of(moving_from_fixed), checked(fixed)); });
  return volumes.value();
}

Image Engine::convolve(const Image& image, const Size3& stencil_size,
                       const std::vector<float>& stencil) const {
  const auto fits = [](std::int64_t n) { return n % 2 == 1 && n <= kMaxStencilSize; };
  if (!std::ranges::all_of(stencil_size, fits)) {
    throw InputError(formatted("a stencil's sizes must be odd and at most {}, not {} x {} x {}",
                               kMaxStencilSize, stencil_size[0], stencil_size[1], stencil_size[2]));
  }
  const Image weights = Image::borrow({.size = stencil_size}, stencil);
  const auto leased = state_->devices.lease();
  Backend& backend = *leased;
  const Volume in = share(backend, image);
  const Volume taps = share(backend, weights);
  const Buffer<float> out = backend.allocate<float>(image.grid().voxel_count());
  backend.convolve({in.view(), taps.view(), out.data()});
  return {image.grid(), backend.download(out)};
}

TransformChain chain_of(const Result& result) {
  const Affine& linear = result.moving_from_fixed;
  return result.warp ? TransformChain{result.warp->forward, linear} : TransformChain{linear};
}

TransformChain inverse_chain_of(const Result& result) {
  if (result.warp && result.warp->min_jacobian <= 0) {
    throw InputError("the warp folds space over, and so has no inverse. Raise its stiffness");
  }
  const Affine linear = result.moving_from_fixed.inverse();
  return result.warp ? TransformChain{linear, result.warp->inverse} : TransformChain{linear};
}

}  // namespace ninefold
