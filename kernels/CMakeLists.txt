find_package(hwy REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp cpu/*.cpp)
add_library(ninefold_kernels STATIC ${sources})
target_link_libraries(ninefold_kernels PUBLIC ninefold_transforms PRIVATE hwy::hwy TBB::tbb)
# The shared arithmetic passes wide vectors only between inlined functions, so no ABI is at stake.
target_compile_options(ninefold_kernels
  PUBLIC "$<$<COMPILE_LANGUAGE:CXX>:-Wno-psabi;-fopenmp-simd>"
  PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-O3;-fno-math-errno;-fno-trapping-math;-ffp-contract=fast>")

if(NINEFOLD_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cu)
  target_sources(ninefold_kernels PRIVATE ${cuda_sources})
  target_compile_options(ninefold_kernels PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-lineinfo>")
else()
  target_sources(ninefold_kernels PRIVATE cuda/absent.cpp)
endif()
