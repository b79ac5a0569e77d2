#include "kernels/cuda/context.cuh"

#include <stdexcept>
#include <string>

namespace ninefold::cuda {
namespace {

/// The driver is not linked, so that the program starts without one.
template <class Function>
Function* driver_function(const char* name) {
  void* found = nullptr;
  cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault);
  return reinterpret_cast<Function*>(found);
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status != cudaSuccess) {
    cudaGetLastError();  // Or the next launch would be blamed for it.
    throw std::runtime_error(std::string("GPU error in ") + doing + ": " +
                             cudaGetErrorString(status));
  }
}

DeviceScope::DeviceScope(int device) noexcept {
  static const auto get_current = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  get_current(&previous_);
  cudaSetDevice(device);
}

DeviceScope::~DeviceScope() {
  static const auto set_current = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  set_current(previous_);
}

Context::Context(int device) : device_(device) {
  const DeviceScope scope = selected();
  check(cudaSetDevice(device), "selecting the device");
  // A pool of our own, which keeps what it has been given: mapping memory costs milliseconds.
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  check(cudaMemPoolCreate(&pool_, &properties), "creating a memory pool");
  std::uint64_t keep = UINT64_MAX;
  cudaError_t status = cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &keep);
  if (status == cudaSuccess) {
    status = cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking);
  }
  if (status != cudaSuccess) {
    cudaMemPoolDestroy(pool_);
    check(status, "creating a stream");
  }
}

Context::~Context() {
  const DeviceScope scope = selected();
  cudaStreamSynchronize(stream_);
  cudaStreamDestroy(stream_);
  cudaMemPoolDestroy(pool_);
}

std::int64_t Context::available_bytes() const {
  std::size_t unclaimed = 0;
  std::size_t total = 0;
  std::uint64_t reserved = 0;
  std::uint64_t used = 0;
  check(cudaMemGetInfo(&unclaimed, &total), "measuring free memory");
  check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &reserved), "the pool");
  check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrUsedMemCurrent, &used), "the pool");
  return static_cast<std::int64_t>(unclaimed + reserved - used);
}

std::size_t Context::shared_bytes_per_block() const {
  int bytes = 0;
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device_),
        "measuring shared memory");
  return bytes;
}

void Context::wait() const { check(cudaStreamSynchronize(stream_), "a kernel"); }

std::shared_ptr<void> Context::allocate_bytes(std::size_t bytes) {
  void* memory = nullptr;
  if (bytes == 0) {
    return nullptr;
  }
  const cudaError_t status = cudaMallocFromPoolAsync(&memory, bytes, pool_, stream_);
  if (status != cudaErrorMemoryAllocation) {
    check(status, "allocating memory");
    return {memory, [self = shared_from_this()](void* held) {
              const DeviceScope scope = self->selected();
              cudaFreeAsync(held, self->stream_);
            }};
  }
  // What a small or busy GPU cannot hold, its kernels read across the bus.
  cudaGetLastError();
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped), "allocating memory");
  return {memory, [self = shared_from_this()](void* held) {
            const DeviceScope scope = self->selected();
            cudaStreamSynchronize(self->stream_);
            cudaFreeHost(held);
          }};
}

std::shared_ptr<void> Context::upload_bytes(const void* host, std::size_t bytes) {
  std::shared_ptr<void> memory = allocate_bytes(bytes);
  if (bytes > 0) {  // Pageable memory has been read by the time that this returns.
    check(cudaMemcpyAsync(memory.get(), host, bytes, cudaMemcpyDefault, stream_), "an upload");
  }
  return memory;
}

void Context::read_bytes(const void* memory, void* host, std::size_t bytes) const {
  if (bytes > 0) {
    check(cudaMemcpyAsync(host, memory, bytes, cudaMemcpyDefault, stream_), "a download");
    wait();
  }
}

Texture::Texture(Context& context, const void* voxels, Int3 size, cudaChannelFormatDesc format) {
  const cudaExtent extent = make_cudaExtent(size.x, size.y, size.z);
  cudaArray_t array = nullptr;
  check(cudaMalloc3DArray(&array, &format, extent), "allocating a texture");
  array_ = {array, cudaFreeArray};

  const std::size_t voxel_bytes = (format.x + format.y + format.z + format.w) / 8;
  cudaMemcpy3DParms copy{};
  copy.srcPtr =
      make_cudaPitchedPtr(const_cast<void*>(voxels), size.x * voxel_bytes, size.x, size.y);
  copy.dstArray = array;
  copy.extent = extent;
  copy.kind = cudaMemcpyDefault;
  check(cudaMemcpy3DAsync(&copy, context.stream()), "filling a texture");

  cudaResourceDesc resource{};
  resource.resType = cudaResourceTypeArray;
  resource.res.array.array = array;
  cudaTextureDesc sampling{};
  sampling.addressMode[0] = sampling.addressMode[1] = sampling.addressMode[2] =
      cudaAddressModeClamp;
  sampling.readMode = format.f == cudaChannelFormatKindFloat ? cudaReadModeElementType
                                                             : cudaReadModeNormalizedFloat;
  sampling.filterMode = cudaFilterModeLinear;
  cudaTextureObject_t handle = 0;
  check(cudaCreateTextureObject(&handle, &resource, &sampling, nullptr), "creating a texture");
  handle_ = {new cudaTextureObject_t(handle), [stream = context.stream()](auto* held) {
               cudaStreamSynchronize(stream);
               cudaDestroyTextureObject(*held);
               delete held;
             }};
}

}  // namespace ninefold::cuda
