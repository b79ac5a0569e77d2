# Whole jobs, from files to files.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ninefold_jobs STATIC ${sources})
target_link_libraries(ninefold_jobs
  PUBLIC ninefold_pipeline ninefold_io ninefold_report
  PRIVATE TBB::tbb)
