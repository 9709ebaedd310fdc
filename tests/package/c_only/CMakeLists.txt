cmake_minimum_required(VERSION 4.4)
project(uses_npuref_from_c LANGUAGES C)

set(COMPONENT c CACHE STRING "The component to request")
find_package(npuref 0.1 CONFIG REQUIRED COMPONENTS ${COMPONENT})

add_executable(consumer ../consumer.c)
target_link_libraries(consumer PRIVATE npuref::c)
