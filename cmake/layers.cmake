# How Strop's own targets are compiled. Nothing here reaches a project that uses Strop.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Builds that agree on this path, as seen from their top folder, share a compiler cache.
if(NOT DEFINED STROP_GENERATED_DIR)
  set(STROP_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
endif()

# Fast math makes sqrt(4) 1.9999999, and ParallelFor is the only source of threads.
set(STROP_EIGEN_DEFINITIONS EIGEN_FAST_MATH=0 EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY)

include(${CMAKE_CURRENT_LIST_DIR}/unity.cmake)

function(strop_compile_options target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    CXX_VISIBILITY_PRESET hidden
    POSITION_INDEPENDENT_CODE ON
    VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${target} SYSTEM PRIVATE ${STROP_GENERATED_DIR})
  if(CMAKE_SIZEOF_VOID_P EQUAL 4)
    # Or else files that are large, or have large inode numbers, cannot even be opened.
    target_compile_definitions(${target} PRIVATE _FILE_OFFSET_BITS=64)
  endif()
  target_compile_options(${target} PRIVATE
    # Folded constants must not depend on whether the CPU can fuse a multiply and an add.
    -ffp-contract=off
    -Wall -Wextra -Wno-missing-field-initializers
    # GCC 12 reports these inside std::optional and absl::InlinedVector, falsely.
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-restrict;-Wno-array-bounds;-Wno-stringop-overflow>"
    $<$<BOOL:${STROP_WERROR}>:-Werror>)
  if(STROP_UNITY)
    # Last, when every source file has its properties.
    cmake_language(EVAL CODE
      "cmake_language(DEFER DIRECTORY [[${PROJECT_SOURCE_DIR}]] CALL strop_join_sources ${target})")
  endif()
endfunction()

# Every source file under the given folders.
function(strop_sources result)
  list(TRANSFORM ARGN APPEND /*.cc OUTPUT_VARIABLE sources)
  list(TRANSFORM ARGN APPEND /*.h OUTPUT_VARIABLE headers)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${sources} ${headers})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# strop_add_layer(NAME SOURCES file... MAY_INCLUDE folder...) makes the library strop_NAME.
# Including a project header from outside the given folders is a build error.
function(strop_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;MAY_INCLUDE")
  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${name}.includes-checked)
  add_custom_command(OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${layer_SOURCES}" "-DALLOWED=${layer_MAY_INCLUDE}"
            -DSTAMP=${stamp} -P ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake
    DEPENDS ${layer_SOURCES}
    COMMENT "Checking what the ${name} layer includes"
    VERBATIM)
  add_library(strop_${name} STATIC ${layer_SOURCES} ${stamp})
  strop_compile_options(strop_${name})
  set_property(GLOBAL APPEND PROPERTY STROP_LAYERS strop_${name})
endfunction()

# Generates "PATH_generated.h" for the schema PATH.fbs, where PATH starts at the project's root.
function(strop_add_flatbuffers target)
  find_program(STROP_FLATC flatc REQUIRED)
  set(headers "")
  foreach(schema ${ARGN})
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${schema})
    string(REGEX REPLACE "\\.fbs$" "_generated.h" header ${STROP_GENERATED_DIR}/${path})
    cmake_path(GET header PARENT_PATH folder)
    add_custom_command(OUTPUT ${header}
      COMMAND ${STROP_FLATC} --cpp --scoped-enums -o ${folder} ${schema}
      DEPENDS ${schema}
      VERBATIM)
    list(APPEND headers ${header})
  endforeach()
  # A target of their own, or else they would wait for every library that this one links.
  add_custom_target(${target}_headers DEPENDS ${headers})
  add_dependencies(${target} ${target}_headers)
endfunction()
