#pragma once

// One step of a matrix product on tensor cores: sums += A B, with 16 rows of A in each warp's
// registers and B in shared memory. Turing, Ampere and Hopper differ only in the instruction.
//
// Lane 4 g + t holds, of A, rows g and g + 8 at k = 2 t, 2 t + 1 (a[0], a[1]) and at k = 2 t + 8,
// 2 t + 9 (a[2], a[3]); and of the sums, those rows at columns 8 n + 2 t and 8 n + 2 t + 1 in
// sums[4 n] to sums[4 n + 3]. B is stored as [column / 8][k / 8][column % 8][k % 8].

#include <cuda_fp16.h>

#include <cstdint>

namespace ninefold::cuda {

inline constexpr int kStepDepth = 16;
inline constexpr int kTileColumns = 160;

struct RowFragment {
  std::uint32_t a[4];
};

struct SumFragment {
  float sums[kTileColumns / 2];
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

// Hopper's instruction spans four warps and runs on while they fetch the next rows.

#define NINEFOLD_FOUR(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define NINEFOLD_TWENTY(d, i)                                                                      \
  NINEFOLD_FOUR(d, i), NINEFOLD_FOUR(d, i + 4), NINEFOLD_FOUR(d, i + 8), NINEFOLD_FOUR(d, i + 12), \
      NINEFOLD_FOUR(d, i + 16)

__device__ __forceinline__ void multiply_add(SumFragment& out, const RowFragment& rows,
                                             const __half* columns) {
  // The address, and the strides between 8 x 8 blocks along k and along n, in units of 16 bytes.
  const std::uint64_t descriptor = (__cvta_generic_to_shared(columns) & 0x3FFFF) >> 4 |
                                   std::uint64_t{8} << 16 | std::uint64_t{16} << 32;
  asm volatile(
      "wgmma.fence.sync.aligned;\n"
      "wgmma.mma_async.sync.aligned.m64n160k16.f32.f16.f16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
      "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79}, "
      "{%80, %81, %82, %83}, %84, 1, 1, 1, 0;\n"
      "wgmma.commit_group.sync.aligned;"
      : NINEFOLD_TWENTY(out.sums, 0), NINEFOLD_TWENTY(out.sums, 20), NINEFOLD_TWENTY(out.sums, 40),
        NINEFOLD_TWENTY(out.sums, 60)
      : "r"(rows.a[0]), "r"(rows.a[1]), "r"(rows.a[2]), "r"(rows.a[3]), "l"(descriptor)
      : "memory");
}

__device__ __forceinline__ void await_steps() {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

/// Keeps the compiler from making an operand between two steps, which would stall them.
__device__ __forceinline__ void settle(RowFragment& rows) {
  for (std::uint32_t& pair : rows.a) {
    asm volatile("" : "+r"(pair)::"memory");
  }
}

/// Keeps the compiler from reading the sums before the wait that precedes this.
__device__ __forceinline__ void settle(SumFragment& out) {
  for (float& sum : out.sums) {
    asm volatile("" : "+f"(sum)::"memory");
  }
}

/// Lets the tensor cores see what this thread has copied into shared memory.
__device__ __forceinline__ void publish_columns() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

#undef NINEFOLD_TWENTY
#undef NINEFOLD_FOUR

#else

__device__ __forceinline__ void multiply_add_eight(float* d, const RowFragment& rows,
                                                   std::uint32_t b0, std::uint32_t b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
#else
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};\n"
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%6, %7}, {%9}, {%0, %1, %2, %3};"
#endif
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(rows.a[0]), "r"(rows.a[1]), "r"(rows.a[2]), "r"(rows.a[3]), "r"(b0), "r"(b1));
}

__device__ __forceinline__ void multiply_add(SumFragment& out, const RowFragment& rows,
                                             const __half* columns) {
  const auto address =
      static_cast<std::uint32_t>(__cvta_generic_to_shared(columns + threadIdx.x % 32 * 8));
#pragma unroll
  for (int n = 0; n < kTileColumns / 16; ++n) {
    std::uint32_t b[4];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                 : "r"(address + n * 512)
                 : "memory");
    multiply_add_eight(&out.sums[8 * n], rows, b[0], b[1]);
    multiply_add_eight(&out.sums[8 * n + 4], rows, b[2], b[3]);
  }
}

__device__ __forceinline__ void await_steps() {}
__device__ __forceinline__ void settle(RowFragment&) {}
__device__ __forceinline__ void settle(SumFragment&) {}
__device__ __forceinline__ void publish_columns() {}

#endif

}  // namespace ninefold::cuda
