# How the run-only build compiles for size. That is what the build type MinSizeRel does.
string(COMPARE EQUAL "${CMAKE_BUILD_TYPE}" MinSizeRel for_size)

set(small_code -Os -ffunction-sections -fdata-sections -fno-rtti -fomit-frame-pointer
  # Functions that cannot throw then have no unwind tables.
  -fno-asynchronous-unwind-tables -fno-unwind-tables)

# The library is optimized as a whole when it is linked. Programs link the objects' machine code,
# which takes no time.
option(STROP_LTO "With GCC and MinSizeRel, optimize the run-only library at link time" ON)
if(STROP_LTO AND for_size AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(both_forms -flto -ffat-lto-objects)
endif()

# Compiles a target's sources as one unit per top-level folder. That is many times quicker, and they
# share instances of templates.
function(strop_compile_small target)
  target_compile_options(${target} PRIVATE ${small_code}
    # One is about changes in GCC 7, and the other takes included sources for headers.
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-psabi;-Wno-subobject-linkage>")
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
    string(REGEX MATCH "^[a-z]+" folder ${path})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${folder}")
  endforeach()
endfunction()
