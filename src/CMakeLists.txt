add_library(npuref)
add_library(npuref::npuref ALIAS npuref)
set(public_headers $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                   $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(npuref PUBLIC ${public_headers})
# The public headers also compile as C++20, which is GCC 16's default.
target_compile_features(npuref INTERFACE cxx_std_20)
target_link_libraries(npuref PUBLIC Eigen3::Eigen
                      PRIVATE Threads::Threads TBB::tbb hwy::hwy fmt::fmt npuref_deps::csv)
npuref_set_rpath(npuref)

# One object library for each layer of docs/architecture.md. A precompiled header is valid for one
# optimization level, so the first layer of each level builds it and the others name that layer.
function(npuref_add_layer directory)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "REUSE_HEADER_FROM;GROUP" OPTIONS)
  cmake_path(GET directory FILENAME name)
  set(target npuref_layer_${name})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${directory}/*.cpp)
  add_library(${target} OBJECT ${sources})
  npuref_compile_options(${target})
  npuref_use_internals(${target})
  npuref_enable_unity_build(${target} ${layer_GROUP})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition ${layer_OPTIONS})
  target_include_directories(${target} PRIVATE ${public_headers})
  target_link_libraries(${target} PRIVATE Eigen3::Eigen npuref_deps::csv
                                          npuref_deps::xxhash npuref_deps::random123)
  if(layer_REUSE_HEADER_FROM)
    target_precompile_headers(${target} REUSE_FROM npuref_layer_${layer_REUSE_HEADER_FROM})
  else()
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <atomic> <charconv> <cmath> <functional>
                              <map> <memory> <numeric> <optional> <ranges> <set> <span> <string> <variant> <vector>)
  endif()
  target_sources(npuref PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# Parsers and reports have no inner loops, and compile in half the time at -O1. A layer is one
# group where several of its directories instantiate the same JSON and file system templates.
set(light_optimization $<$<NOT:$<CONFIG:Debug>>:-O1>)
npuref_add_layer(src/core)
npuref_add_layer(src/simd REUSE_HEADER_FROM core)
# Pairing the fields of a small struct into one vector load stalls on the stores that just wrote
# them, and the simulator passes such structs for every copy.
npuref_add_layer(sim/sanitizer REUSE_HEADER_FROM core OPTIONS -fno-tree-slp-vectorize)
npuref_add_layer(sim/machine REUSE_HEADER_FROM core OPTIONS -fno-tree-slp-vectorize)
npuref_add_layer(src/tiling REUSE_HEADER_FROM core OPTIONS -fno-tree-slp-vectorize)
npuref_add_layer(src/operator REUSE_HEADER_FROM core)
npuref_add_layer(src/ops REUSE_HEADER_FROM core)
npuref_add_layer(src/oracle REUSE_HEADER_FROM core)
npuref_add_layer(src/io GROUP io OPTIONS ${light_optimization})
npuref_add_layer(src/report REUSE_HEADER_FROM io OPTIONS ${light_optimization})
npuref_add_layer(src/testing GROUP testing REUSE_HEADER_FROM io OPTIONS ${light_optimization})
npuref_add_layer(src/c REUSE_HEADER_FROM io OPTIONS ${light_optimization})

# In the norms' tile loops the same stall lasts until every earlier streaming store has completed.
set_source_files_properties(ops/norm/forward_launch.cpp ops/norm/backward_direct.cpp
                            ops/norm/backward_simulated.cpp
                            PROPERTIES COMPILE_OPTIONS "-fno-tree-vectorize;-fno-tree-slp-vectorize")
set_source_files_properties(core/version.cpp PROPERTIES COMPILE_DEFINITIONS
                                                        NPUREF_VERSION="${PROJECT_VERSION}")
set_target_properties(npuref PROPERTIES VERSION ${PROJECT_VERSION}
                                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(BUILD_SHARED_LIBS AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Otherwise a program's own copy of an inline function, built with its flags, would replace ours.
  target_link_options(npuref PRIVATE LINKER:-Bsymbolic-functions)
endif()

# The same library for users of the C header: it asks for neither C++20 nor Eigen.
add_library(npuref_c INTERFACE)
add_library(npuref::c ALIAS npuref_c)
set_target_properties(npuref_c PROPERTIES EXPORT_NAME c)
target_include_directories(npuref_c INTERFACE ${public_headers})
target_link_libraries(npuref_c INTERFACE $<LINK_ONLY:npuref> $<$<LINK_LANGUAGE:C>:stdc++$<SEMICOLON>m>)

add_subdirectory(cli)
