#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ninefold/error.h"
#include "ninefold/image.h"
#include "ninefold/options.h"
#include "ninefold/result.h"
#include "ninefold/series.h"
#include "ninefold/template.h"

namespace ninefold {

/// A scan that an engine has measured and put on its device. Copies share it. It refers to the
/// scan's voxels, so a borrowed buffer must outlive it.
class Prepared {
 private:
  friend class Engine;
  struct State;
  Prepared() = default;
  std::shared_ptr<const State> state_;
};

/// An open device. Copies share it. Any thread may call; calls on one engine take turns, so a
/// progress callback must not use the engine that calls it. Bad input throws InputError.
class Engine {
 public:
  explicit Engine(const Device& device = {});

  /// Such as "cpu (8 threads, AVX2)" or "cuda:0 (NVIDIA H200)". If the choice was left open and
  /// fell on the CPU, the reason follows.
  [[nodiscard]] std::string device() const;

  /// For a scan that takes part in many registrations on this engine.
  [[nodiscard]] Prepared prepare(const Scan& scan) const;

  [[nodiscard]] Result align(const Scan& fixed, const Scan& moving, const Options& options = {},
                             const Monitor& monitor = {}) const;
  [[nodiscard]] Result align(const Prepared& fixed, const Scan& moving, const Options& options = {},
                             const Monitor& monitor = {}) const;

  /// Each frame's rigid motion, with a verdict. `resample` then puts a frame on the result's grid.
  [[nodiscard]] Realignment realign(const Series& series, const Reference& reference = {},
                                    const Monitor& monitor = {}) const;

  /// An average of two or more scans, from any poses, in a space that favours none. A scan that
  /// does not belong is flagged and left out.
  [[nodiscard]] Template make_template(const ScanSet& scans, const TemplateOptions& options = {},
                                       const Monitor& monitor = {}) const;

  /// The score at every node of `options.search.grid`, with no refinement.
  [[nodiscard]] Fitness evaluate_grid(const Scan& fixed, const Scan& moving, Options options,
                                      const Monitor& monitor = {}) const;

  /// `image` on `reference`. NaN is missing data, and stays so. Points outside the image take
  /// `fill`, or else NaN if it holds any, air if its rim is air, and otherwise 0. Without a `fill`,
  /// an image that lies wholly outside `reference` is an error.
  [[nodiscard]] Image resample(const Image& image, const Grid& reference,
                               const Affine& moving_from_fixed,
                               Interpolation interpolation = Interpolation::automatic,
                               std::optional<float> fill = {}) const;

  /// The same through matrices and warps, with one interpolation.
  [[nodiscard]] Image resample(const Image& image, const Grid& reference,
                               const TransformChain& moving_from_fixed,
                               Interpolation interpolation = Interpolation::automatic,
                               std::optional<float> fill = {}) const;
  /// The same through the whole of a result: its warp, if it has one, and its matrix.
  [[nodiscard]] Image resample(const Image& image, const Grid& reference, const Result& result,
                               Interpolation interpolation = Interpolation::automatic,
                               std::optional<float> fill = {}) const;

  /// At each voxel of `fixed`, the moving anatomy's volume over its own. Only a fold is negative.
  [[nodiscard]] Image jacobian(const TransformChain& moving_from_fixed, const Grid& fixed) const;

  /// A true convolution, in voxels, with the image's border replicated. Each of the stencil's
  /// sizes must be odd, and at most 13.
  [[nodiscard]] Image convolve(const Image& image, const Size3& stencil_size,
                               const std::vector<float>& stencil) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// The whole of a result's transform.
[[nodiscard]] TransformChain chain_of(const Result& result);
/// The way back, which resamples the fixed scan onto the moving one. Throws InputError if a warp
/// folds.
[[nodiscard]] TransformChain inverse_chain_of(const Result& result);

struct FitnessPeak {
  float score = 0;
  std::vector<std::int64_t> node;  ///< Its index along each of the volume's axes.
};

/// The `count` best local maxima of a volume of up to nine axes, best first. A peak stands above
/// its 26 neighbours in the first three axes, and above the next node along each other axis. A
/// plateau counts once.
[[nodiscard]] std::vector<FitnessPeak> find_peaks(const Fitness& fitness, std::int64_t count);

}  // namespace ninefold
