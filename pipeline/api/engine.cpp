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

  static std::shared_ptr<const PreparedScan> prepare(Backend& backend, Scan scan,
                                                     std::string_view name) {
    backend.host().within([&] { scan.image = io::with_clean_background(scan.image); });
    try {
      return ninefold::prepare(backend, scan);
    } catch (const InputError& error) {
      throw InputError(formatted("{}: {}", name, error.what()));
    }
  }

  Result align(const std::function<std::shared_ptr<const PreparedScan>(Backend&)>& prepare_fixed,
               const Scan& moving, const Options& options, const Monitor& monitor) {
    validate(options);
    const auto backend = devices.lease(monitor);
    std::array<std::shared_ptr<const PreparedScan>, 2> scans;
    backend->host().together({[&] { scans[0] = prepare_fixed(*backend); },
                              [&] { scans[1] = prepare(*backend, moving, "the moving scan"); }});
    Result result = register_scans(*backend, *scans[0], *scans[1], options, monitor);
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
  prepared.state_ = std::make_shared<const Prepared::State>(Prepared::State{
      state_->opened(), State::prepare(*state_->devices.lease(), scan, "the scan")});
  return prepared;
}

Result Engine::align(const Scan& fixed, const Scan& moving, const Options& options,
                     const Monitor& monitor) const {
  return state_->align(
      [&](Backend& backend) { return State::prepare(backend, fixed, "the fixed scan"); }, moving,
      options, monitor);
}

Result Engine::align(const Prepared& fixed, const Scan& moving, const Options& options,
                     const Monitor& monitor) const {
  if (!fixed.state_ || fixed.state_->backend != state_->opened()) {
    throw InputError(
        "the fixed scan was not prepared by this engine, in this process. Prepare it again here");
  }
  return state_->align([&](Backend&) { return fixed.state_->scan; }, moving, options, monitor);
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
    Scan scan = scans.scan(index);
    const Image with_gaps = scan.image;
    backend->host().within([&] { scan.image = io::with_clean_background(with_gaps); });
    return TemplateSource{scan, with_gaps};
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
