# Tests a kernel program with CTest. Copy this folder and it builds against an installed npuref.
cmake_minimum_required(VERSION 4.4)
project(deep_norm_kernel LANGUAGES CXX)

if(NOT TARGET npuref::command)
  find_package(npuref CONFIG REQUIRED)
endif()
enable_testing()

add_executable(deep_norm_kernel deep_norm_kernel.cpp)
target_compile_features(deep_norm_kernel PRIVATE cxx_std_20)
set_target_properties(deep_norm_kernel PROPERTIES CXX_SCAN_FOR_MODULES OFF)

add_custom_command(
  OUTPUT cases.jsonl
  COMMAND npuref::command cases deep_norm --dtype f32 --max-elements 65536 > cases.jsonl
  DEPENDS npuref::command)
add_custom_target(deep_norm_cases ALL DEPENDS cases.jsonl)

set(test_cases npuref::command test cases.jsonl --format bin --jobs 2)
set(kernel "'$<TARGET_FILE:deep_norm_kernel>'")
add_test(NAME examples/kernel COMMAND ${test_cases} --exec ${kernel} --junit kernel.xml)

# With its bug switched on, the kernel must be caught, shrunk to nine elements and diagnosed.
add_test(NAME examples/kernel_with_tail_bug
         COMMAND ${test_cases} --exec "${kernel} --tail-bug" --keep 1)
set_tests_properties(
  examples/kernel_with_tail_bug
  PROPERTIES PASS_REGULAR_EXPRESSION
             "smallest failing case[^\n]*f32 \\[1, 9\\].*\n    cause in y: tail.*FAIL: ")
