# Files: the only part of the project that sees ITK.
find_package(ITK 5.4 REQUIRED COMPONENTS
  ITKNIFTI ITKNrrdIO ITKGDCM ITKIOMeta ITKIOMINC MGHIO ITKHDF5 ITKIOTransformHDF5)
find_package(zlib-ng REQUIRED CONFIG)

# What both the library and the module need.
set(common text.cpp voxels.cpp)
add_library(ninefold_io_common STATIC ${common})
target_include_directories(ninefold_io_common PUBLIC ../include)
target_link_libraries(ninefold_io_common PUBLIC ninefold_transforms TBB::tbb)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources ${common})
add_library(ninefold_io STATIC ${sources})
target_include_directories(ninefold_io SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
target_link_libraries(ninefold_io
  PUBLIC ninefold_io_common ninefold_pipeline PRIVATE ITKniftiio zlib-ng::zlib ${CMAKE_DL_LIBS})
target_compile_definitions(ninefold_io PRIVATE NINEFOLD_ITK_MODULE="libninefold_itk.so")
