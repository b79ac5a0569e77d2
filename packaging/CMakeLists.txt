# What `cmake --install` installs. Every part finds the two modules on its own run path.
include(CMakePackageConfigHelpers)
include(bundle.cmake)

set(lib ${CMAKE_INSTALL_LIBDIR})
set(modules ninefold_itk ninefold_dicom)
list(TRANSFORM modules REPLACE ".+" "${lib}/$<TARGET_FILE_NAME:\\0>" OUTPUT_VARIABLE module_files)
set_target_properties(ninefold PROPERTIES INSTALL_RPATH $ORIGIN/../${lib})
set_target_properties(ninefold_library PROPERTIES INSTALL_RPATH $ORIGIN)

install(TARGETS ninefold)
install(TARGETS ${modules} DESTINATION ${lib})
install(TARGETS ninefold_library EXPORT ninefold FILE_SET HEADERS)
install_bundle(COMPONENT Unspecified MODULE_FOLDER ${lib}
  NOTICES "\${prefix}/${CMAKE_INSTALL_DOCDIR}"
  FILES ${CMAKE_INSTALL_BINDIR}/ninefold ${module_files} ${lib}/$<TARGET_FILE_NAME:ninefold_library>)
if(NINEFOLD_BUNDLE)
  find_path(NINEFOLD_EIGEN Eigen/Core PATH_SUFFIXES eigen3 REQUIRED NO_CACHE)
  install(DIRECTORY ${NINEFOLD_EIGEN}/Eigen DESTINATION ${lib}/ninefold/include)
endif()

set(package_folder ${lib}/cmake/ninefold)
install(EXPORT ninefold NAMESPACE ninefold:: FILE ninefold-targets.cmake
  DESTINATION ${package_folder})
# A host that asks for an earlier version compiles unchanged; the soname makes it rebuild.
write_basic_package_version_file(ninefold-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ninefold-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/ninefold-config-version.cmake
  DESTINATION ${package_folder})

if(NINEFOLD_PYTHON)
  include(wheel.cmake)
endif()
