# Finds npuref's dependencies, for its own build and for the installed package. Afterwards
# `npuref_NOT_FOUND_MESSAGE` is empty, or names what is missing and the command that installs it.
set(npuref_NOT_FOUND_MESSAGE "")
set(npuref_missing_apt "")
set(npuref_missing_conda "")

# `conda` is "-" for a library that conda-forge does not have.
macro(npuref_report_missing apt conda)
  string(APPEND npuref_missing_apt " ${apt}")
  string(APPEND npuref_missing_conda " ${conda}")
  string(CONCAT npuref_NOT_FOUND_MESSAGE "npuref needs packages that were not found. Install them with\n"
                "  sudo apt-get install${npuref_missing_apt}\n")
  if(NOT npuref_missing_conda MATCHES " -")
    string(APPEND npuref_NOT_FOUND_MESSAGE "or\n  conda install -c conda-forge${npuref_missing_conda}\n")
  endif()
endmacro()

# `npuref_<name>_VERSION`, if set, is the version or range to find.
macro(npuref_find_package name apt conda)
  find_package(${name} ${npuref_${name}_VERSION} CONFIG QUIET)
  if(NOT ${name}_FOUND)
    npuref_report_missing(${apt} ${conda})
    if(npuref_${name}_VERSION)
      string(APPEND npuref_NOT_FOUND_MESSAGE "This build of npuref needs ${name} ${npuref_${name}_VERSION}.\n")
    endif()
  endif()
endmacro()

# For a library without a CMake package: defines the target `npuref_deps::<name>`. The name of the
# library file, if there is one, comes last.
macro(npuref_find_header name header apt conda)
  find_path(NPUREF_${name}_INCLUDE_DIR ${header})
  set(npuref_library "")
  if(${ARGC} GREATER 4)
    find_library(NPUREF_${name}_LIBRARY ${ARGV4})
    set(npuref_library "${NPUREF_${name}_LIBRARY}")
  endif()
  if(NOT NPUREF_${name}_INCLUDE_DIR OR npuref_library MATCHES "-NOTFOUND$")
    npuref_report_missing(${apt} ${conda})
  elseif(NOT TARGET npuref_deps::${name})
    add_library(npuref_deps::${name} INTERFACE IMPORTED)
    target_include_directories(npuref_deps::${name} INTERFACE "${NPUREF_${name}_INCLUDE_DIR}")
    target_link_libraries(npuref_deps::${name} INTERFACE ${npuref_library})
  endif()
endmacro()

# What a program that links the static library links too.
macro(npuref_find_linked_libraries)
  find_package(Threads REQUIRED)
  npuref_find_package(TBB libtbb-dev tbb-devel)
  npuref_find_package(hwy libhwy-dev libhwy)
  npuref_find_package(fmt libfmt-dev fmt)
  npuref_find_header(csv csv.h libcsv-dev - csv)
endmacro()
