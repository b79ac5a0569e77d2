// The CPU back end: it deals the work out to threads. How it is dealt never changes a result.

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/enumerable_thread_specific.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <format>
#include <new>
#include <thread>
#include <utility>

#include "kernels/cpu/peaks.h"
#include "kernels/cpu/simd.h"

namespace ninefold {
namespace cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, const Simd& simd) : threads_(threads), simd_(simd), arena_(threads) {}

  [[nodiscard]] std::string name() const override {
    return std::format("cpu ({} thread{}, {})", threads_, threads_ == 1 ? "" : "s", simd_.name);
  }
  [[nodiscard]] bool is_gpu() const override { return false; }
  [[nodiscard]] std::int64_t memory_budget() const override { return std::int64_t{1} << 30; }
  [[nodiscard]] double direct_rate() const override { return 5e7 * threads_; }
  void wait() override {}

  void read_bytes(const void* memory, void* host, std::size_t bytes) override {
    std::copy_n(static_cast<const char*>(memory), bytes, static_cast<char*>(host));
  }

  void filter(const FilterJob& job, const Taps& taps) override {
    in_parallel(job.blocks * (job.is_along_rows() ? 1 : taps.count()),
                [&](Range lines) { simd_.stencils.filter(job, taps, lines); });
  }
  void convolve(const ConvolveJob& job) override {
    in_parallel(row_count(job.in.size), [&](Range rows) { simd_.stencils.convolve(job, rows); });
  }
  void resample(const ResampleJob& job) override {
    in_parallel(row_count(job.size), [&](Range rows) { simd_.stencils.resample(job, rows); });
  }

  void map(const OrientJob& job) override {
    in_parallel(row_count(job.image.size), [&](Range rows) { simd_.stencils.orient(job, rows); });
  }
  void map(const EnergyJob& job) override { for_each(job.count, job); }
  void map(const SampleJob& job) override { for_each(job.count, job); }
  void map(const SampleFeaturesJob& job) override { for_each(job.count, job); }
  void map(const SamplePatchesJob& job) override {
    in_parallel(job.count, [&](Range patches) { simd_.sample_patches(job, patches); });
  }
  void map(const EachPatchJob& job) override {
    in_parallel(job.job.set.count, [&](Range patches) { simd_.each_patch(job, patches); });
  }
  void map(const CellShiftJob& job) override {
    in_parallel(job.count, [&](Range outputs) { simd_.cell_shifts(job, outputs); });
  }
  void map(const MaximaJob& job) override {
    const std::int64_t length = job.stride == 1 ? 1024 : 16;
    for_each(divide_up(job.count, length), [&](std::int64_t i) {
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
    for_each(panel_count,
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
    return arena_.execute([&] { return cpu::find_peaks(job); });
  }

  std::vector<OrientationJob::Sums> sum(const OrientationJob& job,
                                        std::span<const OrientationJob::Pose> poses) override {
    return sum_chunks(job, poses, simd_.orientation);
  }
  std::vector<PatchSums> sum(const CorrelationJob& job, std::span<const PatchPose> poses) override {
    return sum_chunks(job, poses, simd_.correlation);
  }
  std::vector<PatchSums> sum(const HistogramSlopeJob& job,
                             std::span<const HistogramSlopeJob::Pose> poses) override {
    return sum_chunks(job, poses, simd_.histogram_slope);
  }

  std::vector<std::uint64_t> histograms(const PatchSet& set,
                                        std::span<const PatchPose> poses) override {
    constexpr std::int64_t kChunk = 256;  // Few enough patches for 32-bit counts.
    const std::int64_t chunks = divide_up(set.count, kChunk);
    std::vector<std::uint64_t> totals(poses.size() * kHistogramCells);
    for_each(std::ssize(poses) * chunks, [&](std::int64_t i) {
      std::array<std::uint32_t, kHistogramCells> counts{};
      simd_.histogram(set, poses[i / chunks], piece(i % chunks, kChunk, set.count), counts.data());
      for (int cell = 0; cell < kHistogramCells; ++cell) {
        std::atomic_ref(totals[i / chunks * kHistogramCells + cell]) += counts[cell];
      }
    });
    return totals;
  }

  Buffer<PatchSamples> keep_samples(const PatchSet& set, std::span<PatchPose> poses) override {
    Buffer<PatchSamples> kept = allocate<PatchSamples>(std::ssize(poses) * set.count);
    PatchSamples* out = kept.data();
    for (PatchPose& pose : poses) {
      in_parallel(set.count, [&](Range patches) { simd_.keep_samples(set, pose, patches, out); });
      pose.kept = std::exchange(out, out + set.count);
    }
    return kept;
  }

 private:
  std::shared_ptr<void> allocate_bytes(std::size_t bytes) override {
    // Faulting in a large buffer 4 KiB at a time costs more than the stencil that fills it.
    constexpr std::size_t kHugePage = std::size_t{2} << 20;
    const std::align_val_t alignment{bytes >= kHugePage ? kHugePage : 64};
    void* memory = ::operator new(bytes, alignment);
#ifdef MADV_HUGEPAGE
    if (bytes >= kHugePage) {
      madvise(memory, bytes, MADV_HUGEPAGE);
    }
#endif
    return {memory, [alignment](void* held) { ::operator delete(held, alignment); }};
  }

  std::shared_ptr<const void> share_bytes(std::shared_ptr<const void> host,
                                          std::size_t /*bytes*/) override {
    return host;
  }

  static std::int64_t row_count(Int3 size) { return std::int64_t{size.y} * size.z; }

  static Range piece(std::int64_t index, std::int64_t length, std::int64_t total) {
    return {index * length, std::min(total, (index + 1) * length)};
  }

  template <class Body>
  void in_parallel(std::int64_t count, const Body& body) {
    arena_.execute([&] {
      tbb::parallel_for(tbb::blocked_range<std::int64_t>(0, count),
                        [&](const auto& range) { body(Range{range.begin(), range.end()}); });
    });
  }

  template <class Body>
  void for_each(std::int64_t count, const Body& body) {
    in_parallel(count, [&](Range range) {
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        body(i);
      }
    });
  }

  /// Threads take the pieces in turn, so the caller has some, and ticks, until the very end.
  template <class Body>
  void watched(std::int64_t total, std::int64_t length, const Tick& tick, const Body& body) {
    const std::int64_t pieces = divide_up(total, length);
    const std::thread::id caller = std::this_thread::get_id();
    std::atomic<std::int64_t> next = 0;
    for_each(threads_, [&](std::int64_t) {
      for (std::int64_t i = next++; i < pieces && !tbb::is_current_task_group_canceling();
           i = next++) {
        if (tick && std::this_thread::get_id() == caller) {
          tick(static_cast<double>(i) / static_cast<double>(pieces));
        }
        body(piece(i, length, total));
      }
    });
  }

  template <class Job, class Loop>
  std::vector<typename Job::Sums> sum_chunks(const Job& job,
                                             std::span<const typename Job::Pose> poses, Loop loop) {
    const std::int64_t chunks = divide_up(job.item_count(), Job::kChunk);
    std::vector<typename Job::Sums> sums(poses.size() * chunks);
    for_each(std::ssize(sums), [&](std::int64_t i) {
      sums[i] = loop(job, poses[i / chunks], piece(i % chunks, Job::kChunk, job.item_count()));
    });
    return sums;
  }

  int threads_;
  Simd simd_;
  tbb::task_arena arena_;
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
