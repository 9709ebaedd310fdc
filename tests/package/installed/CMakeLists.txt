cmake_minimum_required(VERSION 4.4)
project(uses_installed_npuref LANGUAGES CXX)

find_package(npuref 0.1 CONFIG REQUIRED)

add_executable(consumer ../consumer.cpp)
target_link_libraries(consumer PRIVATE npuref::npuref)

add_executable(fast_math_consumer ../consumer.cpp)
target_link_libraries(fast_math_consumer PRIVATE npuref::npuref)
target_compile_options(fast_math_consumer PRIVATE -ffast-math -march=native)
target_link_options(fast_math_consumer PRIVATE -ffast-math)

# GoogleTest itself has to be built with the vendor's flags too.
set(GOOGLETEST_DIR /usr/src/googletest/googletest CACHE PATH "GoogleTest's sources")
add_executable(vendor_flags_gtest ../vendor_flags_gtest.cpp ${GOOGLETEST_DIR}/src/gtest-all.cc
                                  ${GOOGLETEST_DIR}/src/gtest_main.cc)
target_include_directories(vendor_flags_gtest SYSTEM PRIVATE ${GOOGLETEST_DIR}
                                                             ${GOOGLETEST_DIR}/include)
target_compile_options(vendor_flags_gtest PRIVATE -std=c++17 -D_GLIBCXX_USE_CXX11_ABI=0)
target_link_libraries(vendor_flags_gtest PRIVATE npuref::c)
