# Each example is one file, and is run as a test.
file(GLOB example_sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS example_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  npuref_compile_options(${name})
  target_link_libraries(${name} PRIVATE npuref::npuref)
  add_test(NAME examples/${name} COMMAND ${name})
endforeach()

add_subdirectory(testing)
