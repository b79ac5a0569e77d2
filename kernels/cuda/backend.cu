#include <algorithm>
#include <stdexcept>
#include <string>

#include "kernels/cuda/context.cuh"

namespace ninefold {
namespace cuda {
namespace {

__global__ void probe_kernel() {}

int device_count() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    throw std::runtime_error("no NVIDIA driver is installed");
  }
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    throw std::runtime_error("the NVIDIA driver supports CUDA " + std::to_string(driver / 1000) +
                             ", and this build needs " + std::to_string(CUDART_VERSION / 1000));
  }
  check(status, "looking for a GPU");
  return count;
}

std::string device_name(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading the GPU's name");
  return properties.name;
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(int index, const HostThreads& threads)
      : Backend(threads),
        index_(index),
        name_("cuda:" + std::to_string(index) + " (" + device_name(index) + ")"),
        context_(std::make_shared<Context>(index, host())) {
    // Fails now, while the CPU is still an option, on a GPU too old for this build.
    context()->launch({"starting a kernel", 1, 1}, probe_kernel);
  }

  std::string name() const override { return name_; }
  bool is_gpu() const override { return true; }
  std::int64_t memory_budget() const override {
    return std::clamp<std::int64_t>(context_->available_bytes() / 2, 32 << 20, 1280 << 20);
  }
  std::unique_ptr<Backend> sibling() const override {
    return std::make_unique<CudaBackend>(index_, HostThreads(1));
  }
  double direct_rate() const override { return 2e11; }
  void wait() override { context()->wait(); }
  void read_bytes(const void* memory, void* host, std::size_t bytes) override {
    context()->read_bytes(memory, host, bytes);
  }

  void filter(const FilterJob& job, const VolumeTaps& taps) override {
    cuda::filter(context(), job, taps);
  }
  void filter(const OrientJob& job, const VolumeTaps& taps) override {
    cuda::filter(context(), job, taps);
  }
  void convolve(const ConvolveJob& job) override { cuda::convolve(context(), job); }
  void resample(const ResampleJob& job) override { cuda::resample(context(), job); }

  void map(const SampleJob& job) override { for_each(context(), "sampling", job.count, job); }
  void map(const DisplaceJob& job) override {
    for_each(context(), "displacing", cell_count(job.size), job);
  }
  void map(const SampleFeaturesJob& job) override {
    for_each(context(), "sampling features", cell_count(job.size), job);
  }
  std::int64_t scatter(const ScatterFeaturesJob& job) override {
    for_each(context(), "scattering features", job.places.count(), job);
    return job.places.count();
  }
  void map(const SamplePatchesJob& job) override {
    for_each<kPatchPoints>(context(), "sampling patches", job.places.count(), job);
  }
  void map(const EachPatchJob& job) override {
    for_each<kPatchPoints>(context(), "scoring patches", job.job.set.count, job);
  }
  void map(const CellShiftJob& job) override { cuda::shift_cells(context(), job); }
  void map(const SlopesJob& job) override {
    for_each(context(), "slopes", cell_count(job.size), job);
  }
  void map(const AverageJob& job) override {
    for_each(context(), "averaging", cell_count(job.size), job);
  }
  void sweep(const SweepJob& job) override { cuda::sweep(context(), job); }
  void map(const MaximaJob& job) override { for_each(context(), "maxima", job.count, job); }

  void score_grid(const ProductJob& job, const Tick& tick) override { score_whole(job, tick); }
  void score_grid(const DirectJob& job, const Tick& tick) override { score_whole(job, tick); }
  std::vector<PeakKey> find_peaks(const PeakJob& job) override {
    return cuda::find_peaks(context(), job);
  }

  std::vector<OrientationJob::Sums> sum(const OrientationJob& job,
                                        std::span<const OrientationJob::Pose> poses) override {
    return cuda::sum(context(), job, poses);
  }
  std::vector<PatchSums> sum(const CorrelationJob& job, std::span<const PatchPose> poses) override {
    return cuda::sum(context(), job, poses);
  }
  std::vector<HistogramSlopeJob::Sums> sum(
      const HistogramSlopeJob& job, std::span<const HistogramSlopeJob::Pose> poses) override {
    return cuda::sum(context(), job, poses);
  }
  std::vector<PullMomentsJob::Sums> sum(const PullMomentsJob& job,
                                        std::span<const PatchPose> poses) override {
    return cuda::sum(context(), job, poses);
  }
  std::vector<BlockSums> sum(const BlockFitJob& job,
                             std::span<const BlockFitJob::Pose> poses) override {
    return cuda::sum(context(), job, poses);
  }
  Histograms histograms(const PatchSet& set, std::span<PatchPose> poses) override {
    return {cuda::histograms(context(), set, poses), {}};
  }

 private:
  /// The context, with its GPU selected until the end of the statement.
  struct Selected {
    DeviceScope scope;
    Context& context;
    operator Context&() const { return context; }
    Context* operator->() const { return &context; }
  };
  Selected context() const { return {context_->selected(), *context_}; }

  /// A launch cannot be watched, so it ticks once, before.
  template <class Job>
  void score_whole(const Job& job, const Tick& tick) {
    if (tick) {
      tick(0);
    }
    cuda::score_grid(context(), job);
  }

  std::shared_ptr<void> allocate_bytes(std::size_t bytes) override {
    return context()->allocate_bytes(bytes);
  }
  std::shared_ptr<const void> share_bytes(std::shared_ptr<const void> host, std::size_t bytes,
                                          bool are_floats) override {
    return context()->upload_bytes(host.get(), bytes, are_floats);
  }

  int index_;
  std::string name_;
  std::shared_ptr<Context> context_;
};

}  // namespace
}  // namespace cuda

std::vector<std::string> cuda_device_names() {
  std::vector<std::string> names(cuda::device_count());
  for (std::size_t i = 0; i < names.size(); ++i) {
    names[i] = cuda::device_name(static_cast<int>(i));
  }
  return names;
}

std::unique_ptr<Backend> make_cuda_backend(int index, int threads) {
  if (const int count = cuda::device_count(); index < 0 || index >= count) {
    throw std::runtime_error("the GPUs here are numbered 0 to " + std::to_string(count - 1));
  }
  return std::make_unique<cuda::CudaBackend>(index, HostThreads(threads, kGpuCallers));
}

}  // namespace ninefold
