# The options of every target that npuref builds. They never reach a consumer.
function(npuref_compile_options target)
  target_compile_features(${target} PRIVATE cxx_std_23)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  # These come after any flags of the user's, so that results are the same bits everywhere.
  target_compile_options(${target} PRIVATE -fno-fast-math -ffp-contract=off -fno-math-errno)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion
                                           -Wno-sign-conversion -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    # Catch2 uses __COUNTER__, which Clang reports as an extension.
    target_compile_options(${target} PRIVATE -Wno-c2y-extensions)
  else()
    # Postponing GCC's garbage collection saves a tenth of the compile time, for a tenth more memory.
    target_compile_options(${target} PRIVATE --param=ggc-min-heapsize=1048576)
  endif()
  if(NPUREF_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# Lets a target include npuref's private headers and the libraries that they use.
function(npuref_use_internals target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE fmt::fmt hwy::hwy TBB::tbb
                                          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
  # Kernels are built for AVX-512, AVX2, SSE4, NEON and the scalar fallback only. Highway's other
  # fallback, emulated vectors, takes minutes to compile.
  target_compile_definitions(${target} PRIVATE HWY_BROKEN_EMU128=1)
  target_compile_definitions(
    ${target}
    PRIVATE
      "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
endfunction()

# Compiles the sources of each directory as one translation unit, which parses the headers once.
# A second argument names one group for all of the target's directories.
# A Highway kernel includes itself once for each instruction set, so it stays separate.
function(npuref_enable_unity_build target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${NPUREF_UNITY_BUILD} UNITY_BUILD_MODE GROUP
                                             UNITY_BUILD_RELOCATABLE ON)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} is_highway_kernel REGEX "^#define HWY_TARGET_INCLUDE" LIMIT_COUNT 1)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(GET directory FILENAME group)
    if(ARGC GREATER 1)
      set(group ${ARGV1})
    endif()
    if(NOT is_highway_kernel)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# CMake reserves space for the installed RPATH with empty entries, which the dynamic loader treats as
# the working directory. Linking with the final RPATH leaves none.
function(npuref_set_rpath target)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${ARGN})
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()
