find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "nanobind is missing. Install it: ${Python_EXECUTABLE} -m pip install nanobind")
endif()

file(GLOB module_sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(npuref_python NOMINSIZE NB_SUPPRESS_WARNINGS ${module_sources})
npuref_compile_options(npuref_python)
npuref_use_internals(npuref_python)
target_link_libraries(npuref_python PRIVATE npuref_cli Python::NumPy)
# NumPy loads the system's libstdc++, which may be older than the compiler's, so the module carries
# its own. Its symbols are hidden, as npuref's are, so that other copies in the process stay apart.
# libgcc's unwinder must remain shared, or exceptions could not cross oneTBB.
target_link_options(npuref_python PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
target_link_libraries(npuref_python PRIVATE gcc)
npuref_enable_unity_build(npuref_python)
if(BUILD_SHARED_LIBS)
  set(library_directory ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endif()
npuref_set_rpath(npuref_python ${library_directory})

# With links to the Python sources beside the module, PYTHONPATH=build/python imports the package.
set(package_dir ${PROJECT_BINARY_DIR}/python/npuref)
set_target_properties(npuref_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package_dir})
file(MAKE_DIRECTORY ${package_dir})
file(GLOB python_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/npuref/*.py)
foreach(source IN LISTS python_sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package_dir}/${name} SYMBOLIC)
endforeach()

install(TARGETS npuref_python DESTINATION npuref COMPONENT python EXCLUDE_FROM_ALL)
