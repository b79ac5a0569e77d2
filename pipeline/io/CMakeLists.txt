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

# What both the library and the module need.
set(common base/buffers.cpp base/input_stream.cpp base/text.cpp base/voxels.cpp)
add_library(ninefold_io_common STATIC ${common})
target_link_libraries(ninefold_io_common
  PUBLIC ninefold_notes TBB::tbb PRIVATE Boost::headers simdutf::simdutf zlib-ng::zlib)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  *.cpp base/*.cpp dicom/*.cpp image/*.cpp transform/*.cpp)
list(REMOVE_ITEM sources ${common})
add_library(ninefold_io STATIC ${sources})
target_include_directories(ninefold_io SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
target_link_libraries(ninefold_io
  PUBLIC ninefold_io_common ninefold_pipeline
  PRIVATE Boost::headers ITKniftiio nlohmann_json::nlohmann_json zlib-ng::zlib ${ISAL_LIBRARY}
          ${CMAKE_DL_LIBS})

# The module that itk_module.h describes. A program finds it on its own run path, as it would a
# library that it linked.
file(GLOB sources CONFIGURE_DEPENDS itk/*.cpp)
add_library(ninefold_itk MODULE ${sources})
target_include_directories(ninefold_itk SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
target_link_libraries(ninefold_itk
  PRIVATE ninefold_io_common ${ITK_LIBRARIES} Iconv::Iconv pugixml::pugixml simdutf::simdutf
          TIFF::TIFF)
target_compile_definitions(ninefold_itk PRIVATE NINEFOLD_VERSION="${PROJECT_VERSION}")
target_link_options(ninefold_itk PRIVATE LINKER:--no-undefined LINKER:--as-needed)
set_target_properties(ninefold_itk PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_dependencies(ninefold_io ninefold_itk)
target_compile_definitions(ninefold_io PRIVATE
  NINEFOLD_ITK_MODULE="$<TARGET_FILE_NAME:ninefold_itk>"
  NINEFOLD_IO_LIBRARIES="ITK ${ITK_VERSION}, zlib-ng ${zlib-ng_VERSION}")
