# The commands are a library, so that tests and the Python module can run them in their own process.
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM cli_sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
add_library(npuref_cli STATIC ${cli_sources})
npuref_compile_options(npuref_cli)
npuref_use_internals(npuref_cli)
npuref_enable_unity_build(npuref_cli cli)
set_target_properties(npuref_cli PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(npuref_cli PUBLIC npuref PRIVATE CLI11::CLI11)
# No time is spent here, and optimising the parser would double the build.
target_compile_options(npuref_cli PRIVATE -O0)

add_executable(npuref_command main.cpp)
npuref_compile_options(npuref_command)
npuref_use_internals(npuref_command)
target_link_libraries(npuref_command PRIVATE npuref_cli)
set_target_properties(npuref_command PROPERTIES OUTPUT_NAME npuref EXPORT_NAME command)
if(BUILD_SHARED_LIBS)
  # The first entry serves the build tree, and the second an installation.
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set(library_directories "$ORIGIN/../lib" "$ORIGIN/${bin_to_lib}")
endif()
npuref_set_rpath(npuref_command ${library_directories})
add_executable(npuref::command ALIAS npuref_command)
