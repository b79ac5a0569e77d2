find_package(hwy REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp cpu/*.cpp)
add_library(ninefold_kernels STATIC ${sources})
target_link_libraries(ninefold_kernels PUBLIC ninefold_transforms PRIVATE hwy::hwy TBB::tbb)
# Scalable vectors cannot be array elements, and the other sets left out add nothing that we use.
set(unused_simd "HWY_SSSE3|HWY_SSE4|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE|HWY_RVV")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  string(APPEND unused_simd "|HWY_NEON") # It adds only AES. NEON_BF16 has the dot products.
endif()
set(NINEFOLD_SIMD_DEFINITION "HWY_DISABLED_TARGETS=(${unused_simd})" CACHE INTERNAL "")
set_source_files_properties(cpu/simd.cpp cpu/product.cpp cpu/filter.cpp cpu/stencils.cpp
  cpu/blocks.cpp cpu/sweeps.cpp cpu/features.cpp cpu/patches.cpp cpu/sieve.cpp cpu/narrowing.cpp
  PROPERTIES COMPILE_DEFINITIONS ${NINEFOLD_SIMD_DEFINITION})
# The shared arithmetic passes wide vectors only between inlined functions, so no ABI is at stake.
target_compile_options(ninefold_kernels
  PUBLIC "$<$<COMPILE_LANGUAGE:CXX>:-Wno-psabi>"
  PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-O3;-ffp-contract=fast>")

if(NINEFOLD_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cu)
  target_sources(ninefold_kernels PRIVATE ${cuda_sources})
  target_compile_options(ninefold_kernels PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-lineinfo>")
else()
  target_sources(ninefold_kernels PRIVATE cuda/absent.cpp)
endif()
