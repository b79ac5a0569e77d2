# The method: everything between volumes in memory and a result.
file(GLOB sources CONFIGURE_DEPENDS *.cpp scan/*.cpp score/*.cpp search/*.cpp refine/*.cpp verdict/*.cpp)
add_library(ninefold_pipeline STATIC ${sources})
target_include_directories(ninefold_pipeline PUBLIC include)
target_link_libraries(ninefold_pipeline
  PUBLIC ninefold_transforms Threads::Threads PRIVATE ninefold_kernels TBB::tbb)
target_compile_definitions(ninefold_pipeline PUBLIC NINEFOLD_VERSION="${PROJECT_VERSION}")

add_subdirectory(io)
add_subdirectory(report)
add_subdirectory(jobs)
add_subdirectory(cohort)
add_subdirectory(api)
