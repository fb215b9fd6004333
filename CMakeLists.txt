cmake_minimum_required(VERSION 3.25)
project(strop VERSION 0.1.0 DESCRIPTION "Embedded inference runtime" LANGUAGES C CXX)

option(STROP_BUILD_APPS "Build the command line" ${PROJECT_IS_TOP_LEVEL})
option(STROP_BUILD_EXAMPLES "With the apps, build the C and C++ examples" ON)
option(STROP_BUILD_PYTHON "With the apps, build the Python package, for Python_EXECUTABLE" OFF)
option(STROP_BUILD_TESTS "Build the tests" OFF)
option(STROP_INSTALL "Install the libraries, headers and command line" ${PROJECT_IS_TOP_LEVEL})
option(STROP_RUN_ONLY "Build only the library that runs .strop files, and strop-run" OFF)
option(STROP_SOUND "Let the command line read WAV files" ON)
option(STROP_REPLAY "With STROP_RUN_ONLY, build a library that only replays stored plans" OFF)
option(STROP_UNITY "Compile each folder as one unit, which makes a clean build far quicker" ON)
option(STROP_WERROR "Treat warnings as errors" OFF)

if(STROP_REPLAY AND NOT STROP_RUN_ONLY)
  message(FATAL_ERROR "STROP_REPLAY needs STROP_RUN_ONLY")
endif()

# CMake's own default is no optimization at all.
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  if(STROP_RUN_ONLY)
    set_property(CACHE CMAKE_BUILD_TYPE PROPERTY VALUE MinSizeRel)
  else()
    set_property(CACHE CMAKE_BUILD_TYPE PROPERTY VALUE Release)
  endif()
endif()

string(TOLOWER ${CMAKE_SYSTEM_NAME} platform)
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/cmake/platforms/${platform}.cmake)
  set(platform linux)
endif()
include(cmake/platforms/${platform}.cmake)

include(cmake/compiling.cmake)
include(cmake/layers.cmake)
include(cmake/kernel_list.cmake)
include(cmake/dependencies.cmake)

# Each defines first the layers that running a .strop file needs. The run-only build stops there.
add_subdirectory(schema)
add_subdirectory(kernels)
add_subdirectory(optimizer)
add_subdirectory(runtime)

if(STROP_RUN_ONLY)
  include(cmake/run_only.cmake)
else()
  include(cmake/libraries.cmake)
endif()

if(STROP_BUILD_APPS)
  add_subdirectory(apps)
else()
  strop_leave_out(apps/**)
endif()

if(STROP_RUN_ONLY)
  if(STROP_BUILD_TESTS AND NOT STROP_REPLAY)
    add_subdirectory(tests/edge)
  endif()
  return()
endif()

strop_require_layers(schema/** kernels/** optimizer/** runtime/** apps/**)

if(STROP_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

# A wheel takes none of these, but a component of its own.
if(STROP_INSTALL)
  include(cmake/install.cmake)
endif()
