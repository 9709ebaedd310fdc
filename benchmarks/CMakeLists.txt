add_library(npuref_operands OBJECT operands.cpp streaming_loop.cpp)
set_target_properties(npuref_operands PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_executable(npuref_benchmarks cells.cpp main.cpp memory.cpp serial_share.cpp user_kernels.cpp)
target_link_libraries(npuref_benchmarks PRIVATE npuref_operands benchmark::benchmark)

# What peers/cpp_face.py loads. It keeps its copy of npuref apart from the Python module's.
add_library(npuref_cpp_face MODULE cpp_face.cpp)
target_link_libraries(npuref_cpp_face PRIVATE npuref_operands)
target_link_options(npuref_cpp_face PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)

foreach(target npuref_operands npuref_benchmarks npuref_cpp_face)
  npuref_compile_options(${target})
  npuref_use_internals(${target})
  target_link_libraries(${target} PRIVATE npuref)
endforeach()

# The linker diverts npuref::parallel_for to serial_share.cpp, so the library needs no hook.
set(parallel_for _ZN6npuref12parallel_forEllNS_11FunctionRefIFvlEEE)
target_link_options(npuref_benchmarks PRIVATE LINKER:--wrap=${parallel_for})
set_source_files_properties(serial_share.cpp PROPERTIES COMPILE_DEFINITIONS
                                                        NPUREF_PARALLEL_FOR="${parallel_for}")
