cmake_minimum_required(VERSION 4.4)
project(
  npuref
  VERSION 0.1.0
  DESCRIPTION "A CPU reference library and simulator for Ascend NPU operators"
  LANGUAGES CXX)
include(cmake/require_compiler.cmake)

option(NPUREF_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(NPUREF_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(NPUREF_INSTALL "Define the install rules" ${PROJECT_IS_TOP_LEVEL})
option(NPUREF_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(NPUREF_BUILD_PYTHON "Build the Python module" OFF)
option(NPUREF_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
option(NPUREF_UNITY_BUILD "Compile the sources of each directory as one translation unit" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
include(cmake/dependencies.cmake)
include(cmake/compile_options.cmake)

add_subdirectory(src)
if(NPUREF_BUILD_PYTHON)
  add_subdirectory(src/python)
endif()

if(NPUREF_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(NPUREF_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(NPUREF_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
if(NPUREF_INSTALL)
  include(cmake/install.cmake)
endif()
