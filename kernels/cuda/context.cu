#include "kernels/cuda/context.cuh"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <string>

#include "kernels/cpu/narrowing.h"

namespace ninefold::cuda {
namespace {

/// The driver is not linked, so that the program starts without one. The runtime's own way to look
/// a function up changed in 12.5, and again in 13.
template <class Function>
Function* driver_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

CUcontext current_context() {
  static const auto get = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  CUcontext context = nullptr;
  get(&context);
  return context;
}

void make_current(CUcontext context) {
  static const auto set = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  set(context);
}

void* pin(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped), "allocating memory");
  return memory;
}

/// Reads across the bus, sixteen bytes a thread.
template <class Whole>
__global__ void widen_kernel(const uint4* in, int count, float* out) {
  constexpr int kPerBlock = kThreads * sizeof(uint4) / sizeof(Whole);
  __shared__ uint4 words[kThreads];
  words[threadIdx.x] = in[thread_index()];
  __syncthreads();
  const int first = blockIdx.x * kPerBlock;
  for (int i = threadIdx.x; i < min(kPerBlock, count - first); i += kThreads) {
    out[first + i] = reinterpret_cast<const Whole*>(words)[i];
  }
}

/// The driver puts a copy of up to this size into the stream itself.
constexpr std::size_t kInlineBytes = 1 << 16;
constexpr std::size_t kBlockBytes = 64 << 20;

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status != cudaSuccess) {
    cudaGetLastError();  // Or the next launch would be blamed for it.
    throw std::runtime_error(std::string("GPU error in ") + doing + ": " +
                             cudaGetErrorString(status));
  }
}

DeviceScope::DeviceScope(int device) noexcept : previous_(current_context()) {
  cudaSetDevice(device);
}

DeviceScope::DeviceScope(CUcontext context) noexcept : previous_(current_context()) {
  make_current(context);
}

DeviceScope::~DeviceScope() { make_current(previous_); }

Context::Context(int device, const HostThreads& host) : device_(device), host_(host) {
  const DeviceScope scope(device);
  check(cudaSetDevice(device), "selecting the device");
  context_ = current_context();
  try {
    staging_.emplace(std::clamp(host.count(), 4, 16));
    arena_.emplace(Arena::Source{kBlockBytes,
                                 [this](std::size_t bytes) { return allocate_block(bytes); },
                                 [](void* block, std::size_t) { cudaFree(block); }});
    const int lanes = std::min(host.count(), 12);
    void* memory = arena_->take(LanePool::bytes_for(lanes));
    check(memory != nullptr ? cudaSuccess : cudaErrorMemoryAllocation, "allocating memory");
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream");
    lanes_.emplace(stream_, lanes, static_cast<std::byte*>(memory));
  } catch (...) {
    arena_.reset();  // While this GPU is selected.
    staging_.reset();
    throw;
  }
}

Context::~Context() {
  const DeviceScope scope = selected();
  cudaStreamSynchronize(stream_);
  lanes_.reset();
  cudaStreamDestroy(stream_);
  arena_.reset();
  staging_.reset();
}

void* Context::allocate_block(std::size_t bytes) {
  void* block = nullptr;
  const cudaError_t status = cudaMalloc(&block, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(status, "allocating memory");
  std::size_t unclaimed = 0;
  std::size_t total = 0;
  cudaMemGetInfo(&unclaimed, &total);
  unclaimed_bytes_ = unclaimed;
  return block;
}

std::int64_t Context::available_bytes() const {
  return static_cast<std::int64_t>(unclaimed_bytes_ + arena_->spare_bytes());
}

std::size_t Context::shared_bytes_per_block() const {
  int bytes = 0;
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device_),
        "measuring shared memory");
  return bytes;
}

void Context::wait() const { check(cudaStreamSynchronize(stream_), "a kernel"); }

std::shared_ptr<void> Context::allocate_bytes(std::size_t bytes) {
  if (bytes == 0) {
    return nullptr;
  }
  void* memory = arena_->take(bytes);
  if (memory != nullptr) {
    return {memory, [self = shared_from_this(), bytes](void* held) {
              self->arena_->give_back(held, bytes);
            }};
  }
  // What a small or busy GPU cannot hold, its kernels read across the bus.
  return {pin(bytes), [self = shared_from_this()](void* held) {
            const DeviceScope scope = self->selected();
            cudaStreamSynchronize(self->stream_);
            cudaFreeHost(held);
          }};
}

LanePool::Taken Context::lane() {
  LanePool::Taken lane = lanes_->take();
  if (const std::uint64_t queued = queued_; lane->stream != stream_ && lane->seen != queued) {
    check(cudaEventRecord(lane->caught_up, stream_), "joining streams");
    check(cudaStreamWaitEvent(lane->stream, lane->caught_up), "joining streams");
    lane->seen = queued;
  }
  return lane;
}

void Context::copy(void* to, const void* from, std::size_t bytes, cudaStream_t lane) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, lane != nullptr ? lane : stream_),
        "a copy");
  queued_ += lane != nullptr ? 0 : 1;
}

template <class Move>
void Context::in_pieces(std::size_t bytes, std::size_t piece_bytes, const Move& move) {
  host_.each(divide_up(bytes, piece_bytes), [&](std::int64_t piece) {
    const DeviceScope scope = selected();
    const std::size_t offset = piece * piece_bytes;
    move(offset, std::min(bytes - offset, piece_bytes));
  });
}

bool Context::upload_narrow(std::span<const float> values, int width, float* to) {
  const Staging::Slot slot(*staging_);
  if (!cpu::best_narrow()(width, values, slot.data())) {
    return false;
  }
  const int count = static_cast<int>(values.size());
  launch({"an upload", divide_up(count * width, kThreads * sizeof(uint4)), kThreads},
         width == 1 ? widen_kernel<std::uint8_t> : widen_kernel<std::int16_t>,
         reinterpret_cast<const uint4*>(slot.data()), count, to);
  slot.mark(stream_);
  return true;
}

std::shared_ptr<void> Context::upload_bytes(const void* host, std::size_t bytes, bool are_floats) {
  std::shared_ptr<void> memory = allocate_bytes(bytes);
  const auto* from = static_cast<const std::byte*>(host);
  auto* to = static_cast<std::byte*>(memory.get());
  if (bytes <= kInlineBytes) {
    if (bytes > 0) {  // A copy, since a caller's own memory may be pinned, and be read only later.
      copy(to, std::vector(from, from + bytes).data(), bytes);
    }
    return memory;
  }
  std::atomic<int> least_width = are_floats ? 1 : 4;
  // The driver's calls set the pace, so a piece is as many floats as a slot holds shorts.
  in_pieces(bytes, 2 * Staging::kSlotBytes, [&](std::size_t offset, std::size_t length) {
    const std::span values(reinterpret_cast<const float*>(from + offset), length / sizeof(float));
    for (int width = least_width; width < 4; least_width = width *= 2) {
      if (upload_narrow(values, width, reinterpret_cast<float*>(to + offset))) {
        return;
      }
    }
    for (std::size_t at = offset; at < offset + length; at += Staging::kSlotBytes) {
      const Staging::Slot slot(*staging_);
      const std::size_t part = std::min(offset + length - at, Staging::kSlotBytes);
      std::memcpy(slot.data(), from + at, part);
      copy(to + at, slot.data(), part);
      slot.mark(stream_);
    }
  });
  return memory;
}

void Context::read_bytes(const void* memory, void* host, std::size_t bytes) {
  in_pieces(bytes, Staging::kSlotBytes, [&](std::size_t offset, std::size_t length) {
    const Staging::Slot slot(*staging_);
    copy(slot.data(), static_cast<const std::byte*>(memory) + offset, length);
    slot.mark(stream_);
    slot.wait();
    std::memcpy(static_cast<std::byte*>(host) + offset, slot.data(), length);
  });
}

}  // namespace ninefold::cuda
