# Clang serves for fuzzing, coverage and cross-compiling, and needs GCC 16's standard library.
include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_QUIET ON)
check_cxx_source_compiles(
  "#include <cstddef>
   #if _GLIBCXX_RELEASE < 16 || (defined(__clang__) && __clang_major__ < 22)
   #error
   #endif
   int main() {}"
  NPUREF_COMPILER_IS_SUPPORTED)
if(NOT NPUREF_COMPILER_IS_SUPPORTED)
  unset(NPUREF_COMPILER_IS_SUPPORTED CACHE)
  message(FATAL_ERROR
          "npuref requires GCC 16 or newer, or Clang 22 with libstdc++ 16, but ${CMAKE_CXX_COMPILER} "
          "is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Install GCC 16, set CXX to its "
          "g++, and delete ${CMAKE_BINARY_DIR}/CMakeCache.txt.")
endif()
