# Tests are built with little optimisation: they spend their time in the library, not in themselves.
function(npuref_test_options target)
  npuref_compile_options(${target})
  npuref_use_internals(${target})
  target_compile_options(${target} PRIVATE -O0)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(npuref_test_support STATIC ${support_sources})
npuref_test_options(npuref_test_support)
target_link_libraries(npuref_test_support PUBLIC npuref Catch2::Catch2)
target_precompile_headers(npuref_test_support PRIVATE support/catch.hpp <Eigen/Core> <fmt/format.h>
                          <nlohmann/json.hpp> <filesystem> <fstream> <ranges>)
set_source_files_properties(support/main.cpp ops/large_clouds_test.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

# One program for each directory of `*_test.cpp` files, and one CTest test for each file.
file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
foreach(source IN LISTS test_sources)
  cmake_path(GET source PARENT_PATH directory)
  cmake_path(GET source STEM stem)
  if(NOT TARGET ${directory}_tests)
    add_executable(${directory}_tests)
    npuref_test_options(${directory}_tests)
    target_precompile_headers(${directory}_tests REUSE_FROM npuref_test_support)
    target_link_libraries(${directory}_tests PRIVATE npuref_test_support
                          $<$<STREQUAL:${directory},cli>:npuref_cli>)
  endif()
  target_sources(${directory}_tests PRIVATE ${source})
  add_test(NAME ${directory}/${stem} COMMAND ${directory}_tests --filenames-as-tags "[#${stem}]")
endforeach()

# Some tests of the command run it as a program of its own.
set(command $<TARGET_FILE:npuref_command>)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
  file(GENERATE OUTPUT emulated-npuref CONTENT "#!/bin/sh\nexec '${emulator}' '${command}' \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  set(command ${CMAKE_CURRENT_BINARY_DIR}/emulated-npuref)
endif()
add_dependencies(cli_tests npuref_command)
add_dependencies(size_tests npuref_command)

# One small file holds the paths, so that the tests compile identically in every build tree.
set_source_files_properties(support/paths.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS
                            "NPUREF_COMMAND=\"${command}\";NPUREF_TESTS_DIR=\"${CMAKE_CURRENT_SOURCE_DIR}\"")

add_subdirectory(fuzz)

target_sources(same_bits_tests PRIVATE same_bits/checksums.cpp same_bits/float_modes.cpp)
set_tests_properties(same_bits/large_test PROPERTIES LABELS large)

set_source_files_properties(ops/large_clouds_test.cpp PROPERTIES COMPILE_OPTIONS -O3)

# Sanitizers and emulators need more address space than this test allows.
set_tests_properties(size/refusals_test PROPERTIES LABELS memory_cap)

# The tests past 2^31 elements take minutes and 9 GiB, so they are built and run only on request.
file(GLOB huge_sources CONFIGURE_DEPENDS huge/*.cpp)
add_executable(huge_tests EXCLUDE_FROM_ALL ${huge_sources})
npuref_test_options(huge_tests)
target_compile_options(huge_tests PRIVATE -O3)
target_link_libraries(huge_tests PRIVATE npuref_test_support)
