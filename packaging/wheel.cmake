# A wheel holds the extension, with the program and the modules inside its package's folder.
set(extensions _core)

# nanobind's stable ABI starts at Python 3.12, so the wheel has a second extension for 3.11, which
# prefers it by its name.
set(NINEFOLD_PYTHON_311 "" CACHE PATH "The headers of Python 3.11, for a wheel that also serves it")
if(NINEFOLD_PYTHON_311)
  get_target_property(sources _core SOURCES)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/apps/python/ REGEX "^[^/]")
  get_target_property(libraries _core LINK_LIBRARIES)
  list(FILTER libraries INCLUDE REGEX "^ninefold")
  cmake_path(GET nanobind_DIR PARENT_PATH nanobind)
  add_library(_core311 MODULE ${sources} ${nanobind}/src/nb_combined.cpp)
  target_include_directories(_core311 SYSTEM PRIVATE
    ${NINEFOLD_PYTHON_311} ${nanobind}/include ${nanobind}/ext/robin_map/include)
  target_compile_definitions(_core311 PRIVATE NB_COMPACT_ASSERTIONS)
  target_link_libraries(_core311 PRIVATE ${libraries})
  target_link_options(_core311 PRIVATE LINKER:--exclude-libs,ALL)
  set_source_files_properties(${nanobind}/src/nb_combined.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-w;-fno-strict-aliasing")
  set_target_properties(_core311 PROPERTIES
    PREFIX "" OUTPUT_NAME _core SUFFIX .cpython-311-${CMAKE_SYSTEM_PROCESSOR}-linux-gnu.so
    CXX_VISIBILITY_PRESET hidden UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  list(APPEND extensions _core311)
endif()

add_custom_target(wheel_contents)
add_dependencies(wheel_contents ninefold ${extensions})
if(NINEFOLD_BUNDLE)
  add_dependencies(wheel_contents ninefold_no_network)
endif()

set_target_properties(${extensions} PROPERTIES INSTALL_RPATH $ORIGIN/${lib})
set(in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS ${extensions} DESTINATION ninefold ${in_wheel})
install(TARGETS ninefold DESTINATION ninefold/bin ${in_wheel})
install(TARGETS ${modules} DESTINATION ninefold/${lib} ${in_wheel})
install(FILES ${PROJECT_SOURCE_DIR}/apps/python/_ninefold_command.py DESTINATION . ${in_wheel})
list(TRANSFORM extensions REPLACE ".+" "ninefold/$<TARGET_FILE_NAME:\\0>")
list(TRANSFORM module_files PREPEND ninefold/)
install_bundle(${in_wheel} PRIVATE MODULE_FOLDER ninefold/${lib} BUILT_IN nanobind
  NOTICES ${SKBUILD_METADATA_DIR}/licenses
  FILES ninefold/bin/ninefold ${module_files} ${extensions})
