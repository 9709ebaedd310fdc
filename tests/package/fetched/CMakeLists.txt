cmake_minimum_required(VERSION 4.4)
project(fetches_npuref LANGUAGES CXX)

set(flags_before "${CMAKE_CXX_FLAGS};${CMAKE_BUILD_TYPE};${CMAKE_CXX_STANDARD}")
include(FetchContent)
FetchContent_Declare(npuref GIT_REPOSITORY ${NPUREF_URL} GIT_TAG ${NPUREF_COMMIT})
FetchContent_MakeAvailable(npuref)

get_directory_property(options COMPILE_OPTIONS)
if(options OR NOT flags_before STREQUAL "${CMAKE_CXX_FLAGS};${CMAKE_BUILD_TYPE};${CMAKE_CXX_STANDARD}")
  message(FATAL_ERROR "npuref changed its parent's flags")
endif()
if(TARGET npuref_test_support)
  message(FATAL_ERROR "npuref builds its tests in a parent project")
endif()

add_executable(consumer ../consumer.cpp)
target_link_libraries(consumer PRIVATE npuref::npuref)
