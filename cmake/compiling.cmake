# How Strop's own targets are compiled. Nothing here reaches a project that uses Strop.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Builds that agree on this path, as seen from their top folder, share a compiler cache.
if(NOT DEFINED STROP_GENERATED_DIR)
  set(STROP_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/small_code.cmake)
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
  if(STROP_WERROR AND CMAKE_CXX_COMPILER_ID MATCHES Clang)
    # Clang 22 reports this inside libstdc++ 12's own std::stable_sort.
    target_compile_options(${target} PRIVATE -Wno-error=deprecated-declarations)
  endif()
  if(STROP_UNITY)
    # Last, when every source file has its properties.
    cmake_language(EVAL CODE
      "cmake_language(DEFER DIRECTORY [[${PROJECT_SOURCE_DIR}]] CALL strop_join_sources ${target})")
  endif()
endfunction()

# At -O2, GCC vectorizes only loops that need no remainder.
set(STROP_VECTORIZE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)

# Generates "PATH_generated.h" for each PATH.fbs in a folder, where PATH starts at the project's root.
function(strop_add_flatbuffers target schema_folder)
  set(headers "")
  file(GLOB schemas CONFIGURE_DEPENDS ${schema_folder}/*.fbs)
  foreach(schema ${schemas})
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${schema})
    string(REGEX REPLACE "\\.fbs$" "_generated.h" header ${STROP_GENERATED_DIR}/${path})
    cmake_path(GET header PARENT_PATH folder)
    add_custom_command(OUTPUT ${header}
      COMMAND ${flatc} --cpp --scoped-enums -o ${folder} ${schema}
      DEPENDS ${schema} ${flatc_target}
      VERBATIM)
    list(APPEND headers ${header})
  endforeach()
  # A target of their own, or else they would wait for every library that this one links.
  add_custom_target(${target}_headers DEPENDS ${headers})
  add_dependencies(${target} ${target}_headers)
endfunction()
