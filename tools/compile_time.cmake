# Shortens the build, much of which goes on parsing the same few headers. tools/tidy.py takes these
# options out again.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  return()
endif()

function(libraries_and_tests folder result)
  get_directory_property(found DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  list(FILTER found INCLUDE REGEX "^ninefold|_tests$")
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    libraries_and_tests(${child} below)
    list(APPEND found ${below})
  endforeach()
  set(${result} ${found} PARENT_SCOPE)
endfunction()
libraries_and_tests(${PROJECT_SOURCE_DIR} targets)

# By default GCC starts to collect its garbage at an eighth of this.
foreach(target IN LISTS targets)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:--param=ggc-min-heapsize=1048576>)
endforeach()

if(CMAKE_DISABLE_PRECOMPILE_HEADERS) # As a compiler cache may need.
  return()
endif()

# A precompiled header serves only files with its own options, so those built at -O1 have another.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/headers.cpp CONTENT "")
foreach(headers IN ITEMS headers headers_o1)
  add_library(${headers} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/headers.cpp)
  target_link_libraries(${headers} PRIVATE Eigen3::Eigen TBB::tbb)
  target_precompile_headers(${headers} PRIVATE
    ${PROJECT_SOURCE_DIR}/transforms/include/ninefold/geometry.h
    <algorithm> <chrono> <filesystem> <format> <map> <mutex> <ranges> <stop_token>)
endforeach()
target_precompile_headers(headers PRIVATE <tbb/parallel_for.h> <tbb/task_arena.h>)
target_compile_options(headers_o1 PRIVATE -O1)

list(REMOVE_ITEM targets ninefold_kernels ninefold_no_network ninefold-bench)
# HDF5 defines this for the modules, so the rest must agree.
foreach(target IN LISTS targets ITEMS headers headers_o1)
  target_compile_definitions(${target} PRIVATE $<$<CONFIG:Release>:_FORTIFY_SOURCE=2>)
endforeach()
foreach(target IN LISTS targets)
  target_compile_options(${target} PRIVATE -fPIC) # Programs would have -fPIE.
  get_target_property(options ${target} COMPILE_OPTIONS)
  if(-O1 IN_LIST options)
    target_precompile_headers(${target} REUSE_FROM headers_o1)
  else()
    target_link_libraries(${target} PRIVATE TBB::tbb)
    target_precompile_headers(${target} REUSE_FROM headers)
  endif()
endforeach()
