# A relocatable CMake package, a pkg-config file, the command, and CPack's archives of them.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/npuref)
get_target_property(NPUREF_LIBRARY_TYPE npuref TYPE)

install(TARGETS npuref npuref_c npuref_command EXPORT npuref-targets)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/npuref TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)
install(EXPORT npuref-targets NAMESPACE npuref:: DESTINATION ${package_dir})

# fmt and Highway change their binary interfaces between minor versions.
foreach(name fmt hwy)
  math(EXPR next_minor "${${name}_VERSION_MINOR} + 1")
  set(${name}_first_version ${${name}_VERSION_MAJOR}.${${name}_VERSION_MINOR})
  set(${name}_end_version ${${name}_VERSION_MAJOR}.${next_minor})
endforeach()
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/npuref-config.cmake.in npuref-config.cmake
                              INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(npuref-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/npuref-config.cmake
              ${PROJECT_BINARY_DIR}/npuref-config-version.cmake
              ${CMAKE_CURRENT_LIST_DIR}/find_dependencies.cmake DESTINATION ${package_dir})

set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pkgconfig_to_include ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
# Users of a static library link what it needs themselves, without having to ask for --static.
if(NPUREF_LIBRARY_TYPE STREQUAL "STATIC_LIBRARY")
  string(CONCAT pkgconfig_requires "tbb libhwy >= ${hwy_first_version} libhwy < ${hwy_end_version} "
                "fmt >= ${fmt_first_version} fmt < ${fmt_end_version}")
  set(pkgconfig_libs "-lcsv -lstdc++ -lm -pthread")
endif()
configure_file(${CMAKE_CURRENT_LIST_DIR}/npuref.pc.in npuref.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/npuref.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The npuref maintainers")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS
      "libeigen3-dev, libtbb-dev, libhwy-dev, libfmt-dev, libcsv-dev")
  include(CPack)
endif()
