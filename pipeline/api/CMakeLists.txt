# libninefold: the public C++ interface.
add_library(ninefold_library SHARED engine.cpp files.cpp peaks.cpp)
add_library(ninefold::ninefold ALIAS ninefold_library)
target_sources(ninefold_library PUBLIC FILE_SET HEADERS
  BASE_DIRS ../include ${PROJECT_SOURCE_DIR}/transforms/include
  FILES ../include/ninefold/engine.h ../include/ninefold/files.h ../include/ninefold/image.h
        ../include/ninefold/evaluate.h ../include/ninefold/series.h ../include/ninefold/template.h
        ../include/ninefold/warp.h
        ../include/ninefold/itk.h ../include/ninefold/options.h ../include/ninefold/result.h
        ${PROJECT_SOURCE_DIR}/transforms/include/ninefold/error.h
        ${PROJECT_SOURCE_DIR}/transforms/include/ninefold/geometry.h)
target_compile_features(ninefold_library PUBLIC cxx_std_20)
target_link_libraries(ninefold_library
  PUBLIC Eigen3::Eigen PRIVATE ninefold_therapy ninefold_evaluate ninefold_pipeline ninefold_kernels)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(ninefold_library PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
set_target_properties(ninefold_library PROPERTIES
  OUTPUT_NAME ninefold
  EXPORT_NAME ninefold
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${exports}
  UNITY_BUILD ON)
