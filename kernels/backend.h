#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/host_threads.h"
#include "kernels/math/block_fit.h"
#include "kernels/math/cell_shifts.h"
#include "kernels/math/direct_score.h"
#include "kernels/math/displacement.h"
#include "kernels/math/filtering.h"
#include "kernels/math/orientation_sums.h"
#include "kernels/math/orienting.h"
#include "kernels/math/patch_sums.h"
#include "kernels/math/peak_rule.h"
#include "kernels/math/product.h"
#include "kernels/math/resampling.h"
#include "kernels/math/warp_field.h"

namespace ninefold {

/// An array in a back end's memory. Copies share it, and it may outlive the back end.
template <class T>
struct Buffer {
  std::shared_ptr<T> memory;
  std::int64_t size = 0;

  [[nodiscard]] T* data() const { return memory.get(); }
};

struct Histograms {
  std::vector<std::uint64_t> counts;  ///< By [pose][cell].
  Buffer<PatchSamples> kept;
};

/// How many registrations one GPU takes at once.
inline constexpr int kGpuCallers = 6;

/// Told the share of a long kernel that is done, on the calling thread. It may throw to stop.
using Tick = std::function<void(double fraction)>;

/// The kernels, on the CPU or on one GPU. Jobs point into the back end's own memory; spans and
/// vectors are the host's. Calls take effect in order, and give the same bits on every run.
/// Several threads may call at once.
class Backend {
 public:
  explicit Backend(HostThreads host) : host_(std::move(host)) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  Backend(Backend&&) = delete;
  Backend& operator=(Backend&&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual bool is_gpu() const = 0;
  /// How many bytes one piece of tiled work may take.
  [[nodiscard]] virtual std::int64_t memory_budget() const = 0;
  /// Roughly how many samples a second the direct grid scores.
  [[nodiscard]] virtual double direct_rate() const = 0;
  /// For the work between kernels.
  [[nodiscard]] const HostThreads& host() const { return host_; }
  /// Whether one task would leave much of it idle: a GPU waits for the host, and many cores for
  /// each other. With few cores, two tasks at once would only take more memory.
  [[nodiscard]] bool has_room() const { return host_.count() >= (is_gpu() ? 2 : 8); }
  /// Runs two tasks that queue kernels, at once if there is room.
  void overlap(const std::function<void()>& first, const std::function<void()>& second) const {
    if (has_room()) {
      host_.together({first, second});
    } else {
      first();
      second();
    }
  }
  /// While the result lives, the back end keeps the memory of dropped buffers for later ones.
  [[nodiscard]] virtual std::shared_ptr<void> reusing_memory() { return nullptr; }
  /// Another on the same device, whose work does not queue behind this one's. It is for one of
  /// many callers, who between them fill the host, so it has one thread. Null for a CPU.
  [[nodiscard]] virtual std::unique_ptr<Backend> sibling() const { return nullptr; }
  /// Returns once all earlier calls have finished.
  virtual void wait() = 0;

  template <class T>
  Buffer<T> allocate(std::int64_t count) {
    return {std::static_pointer_cast<T>(allocate_bytes(count * sizeof(T))), count};
  }
  /// Copies only if the back end cannot read the host's memory.
  template <class T>
  Buffer<const T> share(std::shared_ptr<const T> host, std::int64_t count) {
    return {std::static_pointer_cast<const T>(
                share_bytes(std::move(host), count * sizeof(T), std::is_same_v<T, float>)),
            count};
  }
  template <class T>
  Buffer<const T> upload(std::vector<T> values) {
    const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    return share(std::shared_ptr<const T>(owner, owner->data()), std::ssize(*owner));
  }
  template <class T>
  auto download(const Buffer<T>& buffer) {
    std::vector<std::remove_const_t<T>> values(buffer.size);
    read_bytes(buffer.data(), values.data(), values.size() * sizeof(T));
    return values;
  }
  virtual void read_bytes(const void* memory, void* host, std::size_t bytes) = 0;

  // Stencils.
  virtual void filter(const FilterJob& job, const VolumeTaps& taps) = 0;
  virtual void filter(const OrientJob& job, const VolumeTaps& taps) = 0;
  virtual void convolve(const ConvolveJob& job) = 0;
  virtual void resample(const ResampleJob& job) = 0;

  // One output for each voxel or point.
  virtual void map(const SampleJob& job) = 0;
  virtual void map(const DisplaceJob& job) = 0;
  virtual void map(const SampleFeaturesJob& job) = 0;
  virtual void map(const SamplePatchesJob& job) = 0;
  virtual void map(const EachPatchJob& job) = 0;
  virtual void map(const CellShiftJob& job) = 0;
  virtual void map(const MaximaJob& job) = 0;
  virtual void map(const SlopesJob& job) = 0;
  virtual void map(const AverageJob& job) = 0;
  virtual void sweep(const SweepJob& job) = 0;
  /// Returns how many points there are: a back end may close the gaps that empty ones leave.
  virtual std::int64_t scatter(const ScatterFeaturesJob& job) = 0;

  // The grid, in one launch, and its best peaks in rank order.
  virtual void score_grid(const ProductJob& job, const Tick& tick) = 0;
  virtual void score_grid(const DirectJob& job, const Tick& tick) = 0;
  virtual std::vector<PeakKey> find_peaks(const PeakJob& job) = 0;

  // Scores of many poses in one launch, as sums or counts. A pose's do not depend on the others.
  virtual std::vector<OrientationJob::Sums> sum(const OrientationJob& job,
                                                std::span<const OrientationJob::Pose> poses) = 0;
  virtual std::vector<PatchSums> sum(const CorrelationJob& job,
                                     std::span<const PatchPose> poses) = 0;
  virtual std::vector<HistogramSlopeJob::Sums> sum(
      const HistogramSlopeJob& job, std::span<const HistogramSlopeJob::Pose> poses) = 0;
  virtual std::vector<PullMomentsJob::Sums> sum(const PullMomentsJob& job,
                                                std::span<const PatchPose> poses) = 0;
  virtual std::vector<BlockSums> sum(const BlockFitJob& job,
                                     std::span<const BlockFitJob::Pose> poses) = 0;
  /// A back end that is slow to sample keeps the samples for later sums, and points the poses
  /// there.
  virtual Histograms histograms(const PatchSet& set, std::span<PatchPose> poses) = 0;

 private:
  virtual std::shared_ptr<void> allocate_bytes(std::size_t bytes) = 0;
  virtual std::shared_ptr<const void> share_bytes(std::shared_ptr<const void> host,
                                                  std::size_t bytes, bool are_floats) = 0;

  HostThreads host_;
};

std::unique_ptr<Backend> make_cpu_backend(int threads);
/// Throws std::runtime_error if the GPU cannot be used.
std::unique_ptr<Backend> make_cuda_backend(int index, int threads);
/// The GPUs' names. Throws std::runtime_error with the reason if there are none.
std::vector<std::string> cuda_device_names();

}  // namespace ninefold
