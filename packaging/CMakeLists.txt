# What `cmake --install` installs. Every part finds libninefold_itk.so on its own run path.
include(CMakePackageConfigHelpers)

set_target_properties(ninefold PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
set_target_properties(ninefold_library PROPERTIES INSTALL_RPATH $ORIGIN)

install(TARGETS ninefold)
install(TARGETS ninefold_itk DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS ninefold_library EXPORT ninefold FILE_SET HEADERS)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ninefold)
install(EXPORT ninefold NAMESPACE ninefold:: FILE ninefold-targets.cmake
  DESTINATION ${package_folder})
# A host that asks for an earlier version compiles unchanged; the soname makes it rebuild.
write_basic_package_version_file(ninefold-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ninefold-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/ninefold-config-version.cmake
  DESTINATION ${package_folder})

# A wheel holds the extension, with the program and the module inside its package's folder.
if(NINEFOLD_PYTHON)
  set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
  set(in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)
  install(TARGETS _core DESTINATION ninefold ${in_wheel})
  install(TARGETS ninefold DESTINATION ninefold/bin ${in_wheel})
  install(TARGETS ninefold_itk DESTINATION ninefold/${CMAKE_INSTALL_LIBDIR} ${in_wheel})
  install(FILES ${PROJECT_SOURCE_DIR}/apps/python/_ninefold_command.py DESTINATION . ${in_wheel})
endif()
