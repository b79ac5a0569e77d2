# Files: the only part of the project that sees ITK.
find_package(ITK 5.4 REQUIRED COMPONENTS
  ITKNIFTI ITKNrrdIO ITKGDCM ITKIOMeta ITKIOMINC ITKHDF5 ITKIOTransformHDF5)
find_package(TIFF 4.5 REQUIRED)
find_package(zlib-ng REQUIRED CONFIG)
find_library(ISAL_LIBRARY isal REQUIRED)
find_package(Boost REQUIRED CONFIG)
find_package(Iconv REQUIRED)
find_package(pugixml REQUIRED)
find_package(simdutf REQUIRED)

# Most of each file's compile time goes on the same few headers.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# What both the library and the modules need.
set(common base/buffers.cpp base/input_stream.cpp base/text.cpp base/voxels.cpp)
add_library(ninefold_io_common STATIC ${common})
target_link_libraries(ninefold_io_common
  PUBLIC ninefold_notes TBB::tbb PRIVATE Boost::headers simdutf::simdutf ${ISAL_LIBRARY})

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  *.cpp base/*.cpp dicom/*.cpp image/*.cpp transform/*.cpp)
list(REMOVE_ITEM sources ${common})
add_library(ninefold_io STATIC ${sources})
target_include_directories(ninefold_io SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
target_link_libraries(ninefold_io
  PUBLIC ninefold_io_common ninefold_pipeline
  PRIVATE Boost::headers ITKniftiio nlohmann_json::nlohmann_json zlib-ng::zlib ${ISAL_LIBRARY}
          ${CMAKE_DL_LIBS})

# A module that modules.h describes, from a folder and the libraries that follow. A program finds
# it on its own run path, as it would a library that it linked.
function(add_module name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${name} MODULE ${sources})
  target_include_directories(${name} SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
  target_link_libraries(${name} PRIVATE ninefold_io_common ${ITK_LIBRARIES} ${ARGN})
  target_compile_definitions(${name} PRIVATE NINEFOLD_VERSION="${PROJECT_VERSION}")
  target_link_options(${name} PRIVATE LINKER:--no-undefined LINKER:--as-needed)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  add_dependencies(ninefold_io ${name})
endfunction()
add_module(ninefold_itk itk pugixml::pugixml TIFF::TIFF)
add_module(ninefold_dicom gdcm Iconv::Iconv simdutf::simdutf)

target_compile_definitions(ninefold_io PRIVATE
  NINEFOLD_ITK_MODULE="$<TARGET_FILE_NAME:ninefold_itk>"
  NINEFOLD_DICOM_MODULE="$<TARGET_FILE_NAME:ninefold_dicom>"
  NINEFOLD_IO_LIBRARIES="ITK ${ITK_VERSION}, zlib-ng ${zlib-ng_VERSION}")
