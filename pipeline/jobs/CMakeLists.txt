# Whole jobs, from files to files.
add_part(ninefold_jobs *.cpp)
target_link_libraries(ninefold_jobs
  PUBLIC ninefold_apply ninefold_report
  PRIVATE ninefold_evaluate ninefold_therapy Boost::headers nlohmann_json::nlohmann_json TBB::tbb)
