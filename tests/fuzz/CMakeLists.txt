# docs/contributing.md has the commands.
option(NINEFOLD_FUZZ "Build the libFuzzer targets, which need Clang" OFF)
if(NINEFOLD_FUZZ)
  find_package(Boost REQUIRED CONFIG)
  find_package(Iconv REQUIRED)
  find_package(ITK 5.4 REQUIRED COMPONENTS ITKGDCM)
  find_package(simdutf REQUIRED)
  find_library(ISAL_LIBRARY isal REQUIRED)

  # The readers, which follow the name, are compiled again so that nothing else needs the sanitizers.
  function(ninefold_add_fuzzer name)
    list(APPEND ARGN base/buffers base/input_stream base/text base/voxels dicom/identity
      dicom/registration_object modules)
    list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/pipeline/io/\\0.cpp")
    add_executable(${name} ${name}.cpp ${ARGN})
    set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
    target_compile_options(${name} PRIVATE ${sanitizers} -O1 -g1)
    target_compile_definitions(${name} PRIVATE _GLIBCXX_ASSERTIONS
      NINEFOLD_ITK_MODULE="$<TARGET_FILE:ninefold_itk>" NINEFOLD_DICOM_MODULE="$<TARGET_FILE:ninefold_dicom>"
      NINEFOLD_VERSION="${PROJECT_VERSION}")
    target_link_options(${name} PRIVATE ${sanitizers})
    target_link_libraries(${name} PRIVATE
      ninefold_notes Boost::headers simdutf::simdutf TBB::tbb ${ISAL_LIBRARY} ${CMAKE_DL_LIBS})
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endfunction()

  ninefold_add_fuzzer(text_fuzzer
    base/csv base/grids base/output_file base/scratch transform/elastix_transform
    transform/foreign_transforms transform/minc_transform transform/transform_file
    transform/transform_formats)
  add_dependencies(text_fuzzer ninefold_itk ninefold_dicom)

  ninefold_add_fuzzer(dicom_fuzzer
    dicom/outlines dicom/slab_drawing dicom/slabs gdcm/dicom_diffusion gdcm/dicom_frames
    gdcm/dicom_objects gdcm/dicom_order gdcm/dicom_segmentation gdcm/dicom_text gdcm/dicom_times gdcm/new_tags
    gdcm/standing)
  target_include_directories(dicom_fuzzer SYSTEM PRIVATE ${ITK_INCLUDE_DIRS})
  target_link_libraries(dicom_fuzzer PRIVATE Iconv::Iconv ${ITK_LIBRARIES})
endif()
