# Every build compiles the fuzz targets, and tests them on their seeds.
file(GLOB target_sources CONFIGURE_DEPENDS targets/*.cpp)
add_library(npuref_fuzz_targets OBJECT driver.cpp ${target_sources})
npuref_test_options(npuref_fuzz_targets)
target_include_directories(npuref_fuzz_targets PRIVATE ..)
target_link_libraries(npuref_fuzz_targets PUBLIC npuref_test_support npuref_cli)
target_link_libraries(fuzz_tests PRIVATE npuref_fuzz_targets)

# Only scripts/fuzz builds this, with Clang.
add_executable(npuref_fuzzer EXCLUDE_FROM_ALL)
npuref_use_internals(npuref_fuzzer)
target_link_libraries(npuref_fuzzer PRIVATE npuref_fuzz_targets)
target_link_options(npuref_fuzzer PRIVATE -fsanitize=fuzzer)
