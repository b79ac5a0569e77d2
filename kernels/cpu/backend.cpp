// The CPU back end: it deals the work out to threads. How it is dealt never changes a result.

#include <oneapi/tbb/enumerable_thread_specific.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <numeric>
#include <thread>
#include <utility>

#include "kernels/cpu/memory.h"
#include "kernels/cpu/peaks.h"
#include "kernels/cpu/simd.h"
#include "transforms/formatted.h"

namespace ninefold {
namespace cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, const Simd& simd)
      : Backend(HostThreads(threads)), threads_(threads), simd_(simd) {}

  [[nodiscard]] std::string name() const override {
    return formatted("cpu ({} thread{}, {})", threads_, threads_ == 1 ? "" : "s", simd_.name);
  }
  [[nodiscard]] bool is_gpu() const override { return false; }
  [[nodiscard]] std::int64_t memory_budget() const override { return std::int64_t{1} << 28; }
  [[nodiscard]] double direct_rate() const override { return 5e7 * threads_; }
  [[nodiscard]] std::shared_ptr<void> reusing_memory() override { return memory_.reusing(); }
  void wait() override {}

  void read_bytes(const void* memory, void* host, std::size_t bytes) override {
    std::copy_n(static_cast<const char*>(memory), bytes, static_cast<char*>(host));
  }

  void filter(const FilterJob& job, const VolumeTaps& taps) override {
    each_strip(taps, kFeatureFloats,
               [&](const Strip& strip) { simd_.filter.volume(job, taps, strip); });
  }
  void filter(const OrientJob& job, const VolumeTaps& taps) override {
    std::vector<Float3> each(OrientJob::kProbes);
    host().share(
        OrientJob::kProbes, [&](Range some) { simd_.filter.probe(job, some, each.data()); }, 512);
    const Float3 probes = std::accumulate(each.begin(), each.end(), Float3{});
    each_strip(taps, 16, [&](const Strip& strip) {
      simd_.filter.features(job, job.faint_gradient(probes), taps, strip);
    });
  }
  void convolve(const ConvolveJob& job) override {
    host().share(row_count(job.in.size), [&](Range rows) { simd_.stencils.convolve(job, rows); });
  }
  void resample(const ResampleJob& job) override {
    host().share(row_count(job.size), [&](Range rows) { simd_.stencils.resample(job, rows); });
  }

  void map(const SampleJob& job) override { host().each(job.count, job); }
  void map(const DisplaceJob& job) override { host().each(cell_count(job.size), job); }
  void map(const SampleFeaturesJob& job) override {
    host().share(row_count(job.size), [&](Range rows) { simd_.features.sample(job, rows); }, 16);
  }
  std::int64_t scatter(const ScatterFeaturesJob& job) override {
    constexpr std::int64_t kLength = 512;
    const std::int64_t count = job.places.count();
    host().each(divide_up(count, kLength),
                [&](std::int64_t i) { simd_.features.scatter(job, piece(i, kLength, count)); });
    const auto is_empty = [](const FeaturePoint& point) { return point.q[kEnergy] == 0; };
    return std::remove_if(job.out, job.out + job.places.count(), is_empty) - job.out;
  }
  void map(const SamplePatchesJob& job) override {
    host().share(job.places.count(), [&](Range places) { simd_.patches.sample(job, places); });
  }
  void map(const EachPatchJob& job) override {
    host().share(job.job.set.count, [&](Range patches) { simd_.patches.each(job, patches); });
  }
  void map(const CellShiftJob& job) override {
    host().share(cell_count(job.cells()),
                 [&](Range cells) { simd_.features.cell_shifts(job, cells); });
  }
  void map(const SlopesJob& job) override {
    host().share(row_count(job.size), [&](Range rows) { simd_.blocks.slopes(job, rows); }, 64);
  }
  void map(const AverageJob& job) override {
    host().share(row_count(job.size), [&](Range rows) { simd_.blocks.average(job, rows); }, 64);
  }
  void sweep(const SweepJob& job) override {
    const Int3 size = std::visit([](const auto& one) { return one.out.size; }, job);
    host().share(row_count(size), [&](Range rows) { simd_.sweep(job, rows); }, 64);
  }
  void map(const MaximaJob& job) override {
    const std::int64_t length = job.stride == 1 ? 1024 : 16;
    host().each(divide_up(job.count, length), [&](std::int64_t i) {
      const Range outputs = piece(i, length, job.count);
      find_maxima(job, outputs.begin, outputs.end);
    });
  }

  void score_grid(const ProductJob& job, const Tick& tick) override {
    PackedProduct packed(job, simd_.product.panel_width);
    const std::int64_t panel_count = divide_up(job.column_count, packed.panel_width);
    const std::int64_t parts = panel_count * packed.panel_width * packed.parts;
    const Buffer<std::uint32_t> panels = allocate<std::uint32_t>(parts * packed.length());
    const Buffer<std::int32_t> starts = allocate<std::int32_t>(parts * packed.start_count());
    const Buffer<float> units = allocate<float>(2 * parts);
    packed.panels = panels.data();
    packed.starts = starts.data();
    packed.units = units.data();
    host().each(panel_count,
                [&](std::int64_t panel) { simd_.product.pack_panel(job, packed, panel); });
    // A panel comes from the last-level cache once a task, so tasks are long if there are enough.
    const std::int64_t rows = job.row_count() / packed.parts;
    const std::int64_t task =
        PackedProduct::kRowsAtOnce *
        std::clamp<std::int64_t>(rows / PackedProduct::kRowsAtOnce / threads_ / 8, 1, 8);
    tbb::enumerable_thread_specific<ProductScratch> scratch;
    watched(rows, task, tick,
            [&](Range some) { simd_.product.score(job, packed, some, scratch.local()); });
  }

  void score_grid(const DirectJob& job, const Tick& tick) override {
    constexpr std::int64_t kSamplesPerTask = 1 << 18;
    watched(job.count, divide_up(kSamplesPerTask, job.sample_count + 1), tick,
            [&](Range candidates) { simd_.direct(job, candidates); });
  }

  std::vector<PeakKey> find_peaks(const PeakJob& job) override {
    return cpu::find_peaks(host(), job, simd_.sift);
  }

  std::vector<OrientationJob::Sums> sum(const OrientationJob& job,
                                        std::span<const OrientationJob::Pose> poses) override {
    return sum_chunks<1024>(job, poses, simd_.features.orientation);
  }
  std::vector<PatchSums> sum(const CorrelationJob& job, std::span<const PatchPose> poses) override {
    return sum_chunks<128>(job, poses, simd_.patches.correlation);
  }
  std::vector<HistogramSlopeJob::Sums> sum(
      const HistogramSlopeJob& job, std::span<const HistogramSlopeJob::Pose> poses) override {
    return sum_chunks<128>(job, poses, simd_.patches.histogram_slope);
  }
  std::vector<PullMomentsJob::Sums> sum(const PullMomentsJob& job,
                                        std::span<const PatchPose> poses) override {
    return sum_chunks<128>(job, poses, simd_.patches.pull_moments);
  }
  std::vector<BlockSums> sum(const BlockFitJob& job,
                             std::span<const BlockFitJob::Pose> poses) override {
    return sum_chunks<256>(job, poses, simd_.blocks.fit);
  }

  Histograms histograms(const PatchSet& set, std::span<PatchPose> poses) override {
    Histograms made{std::vector<std::uint64_t>(poses.size() * kHistogramCells),
                    allocate<PatchSamples>(std::ssize(poses) * set.count)};
    std::ranges::for_each(poses, [](PatchPose& pose) { pose.kept = nullptr; });
    // Counts are whole numbers, so how they are shared out changes nothing.
    const std::int64_t chunk = std::clamp<std::int64_t>(set.count / threads_ / 3, 128, 1024);
    const std::int64_t chunks = divide_up(set.count, chunk);
    tbb::enumerable_thread_specific<std::vector<std::uint64_t>> counts(made.counts);
    host().each(std::ssize(poses) * chunks, [&](std::int64_t i) {
      const std::int64_t pose = i / chunks;
      simd_.patches.histogram(set, poses[pose], piece(i % chunks, chunk, set.count),
                              made.kept.data() + pose * set.count,
                              &counts.local()[pose * kHistogramCells]);
    });
    for (const std::vector<std::uint64_t>& own : counts) {
      std::ranges::transform(made.counts, own, made.counts.begin(), std::plus());
    }
    for (std::int64_t pose = 0; pose < std::ssize(poses); ++pose) {
      poses[pose].kept = made.kept.data() + pose * set.count;
    }
    return made;
  }

 private:
  std::shared_ptr<void> allocate_bytes(std::size_t bytes) override {
    return memory_.allocate(bytes);
  }

  std::shared_ptr<const void> share_bytes(std::shared_ptr<const void> host, std::size_t /*bytes*/,
                                          bool /*are_floats*/) override {
    return host;
  }

  static std::int64_t row_count(Int3 size) { return std::int64_t{size.y} * size.z; }

  static Range piece(std::int64_t index, std::int64_t length, std::int64_t total) {
    return {index * length, std::min(total, (index + 1) * length)};
  }

  /// Strips of `rows` rows, cut along z as far as it takes to keep the threads busy.
  template <class Body>
  void each_strip(const VolumeTaps& taps, std::int64_t rows, const Body& body) {
    const Int3 size = filtered_size(taps);
    const std::int64_t across = divide_up(size.y, rows);
    const std::int64_t planes =
        std::max<std::int64_t>(divide_up(size.z, divide_up(3L * threads_, across)), 8);
    host().each(across * divide_up(size.z, planes), [&](std::int64_t i) {
      body(Strip{piece(i % across, rows, size.y), piece(i / across, planes, size.z)});
    });
  }

  /// Threads take the pieces in turn, so the caller has some, and ticks, until the very end.
  template <class Body>
  void watched(std::int64_t total, std::int64_t length, const Tick& tick, const Body& body) {
    const std::int64_t pieces = divide_up(total, length);
    const std::thread::id caller = std::this_thread::get_id();
    std::atomic<std::int64_t> next = 0;
    host().each(threads_, [&](std::int64_t) {
      for (std::int64_t i = next++; i < pieces && !tbb::is_current_task_group_canceling();
           i = next++) {
        if (tick && std::this_thread::get_id() == caller) {
          tick(static_cast<double>(i) / static_cast<double>(pieces));
        }
        body(piece(i, length, total));
      }
    });
  }

  template <std::int64_t Chunk, class Job, class Loop>
  std::vector<typename Job::Sums> sum_chunks(const Job& job,
                                             std::span<const typename Job::Pose> poses, Loop loop) {
    using Sums = Job::Sums;
    using Floats = std::array<float, sizeof(Sums) / sizeof(float)>;
    const std::int64_t chunks = divide_up(job.item_count(), Chunk);
    std::vector<Floats> parts(poses.size() * chunks);
    host().each(std::ssize(parts), [&](std::int64_t i) {
      // Poses that are near each other then find a chunk's voxels in the cache.
      const auto [chunk, pose] = std::div(i, std::ssize(poses));
      parts[pose * chunks + chunk] =
          std::bit_cast<Floats>(loop(job, poses[pose], piece(chunk, Chunk, job.item_count())));
    });
    std::vector<Sums> sums(poses.size());
    for (std::size_t pose = 0; pose < poses.size(); ++pose) {
      std::array<double, std::tuple_size_v<Floats>> total{};
      for (const Floats& part : std::span(parts).subspan(pose * chunks, chunks)) {
        std::ranges::transform(total, part, total.begin(), std::plus());
      }
      Floats rounded{};
      std::ranges::copy(total, rounded.begin());
      sums[pose] = std::bit_cast<Sums>(rounded);
    }
    return sums;
  }

  int threads_;
  Simd simd_;
  Memory memory_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(int threads, const Simd& simd) {
  return std::make_unique<CpuBackend>(threads, simd);
}

}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(int threads) {
  return cpu::make_backend(threads, cpu::best_simd());
}

}  // namespace ninefold
