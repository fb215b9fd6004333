# How the run-only build compiles for size. That is what its build type MinSizeRel does.
set(for_size OFF)
if(STROP_RUN_ONLY AND CMAKE_BUILD_TYPE STREQUAL MinSizeRel)
  set(for_size ON)
endif()

set(small_code -Os -ffunction-sections -fdata-sections -fno-rtti -fomit-frame-pointer
  # Functions that cannot throw then have no unwind tables.
  -fno-asynchronous-unwind-tables -fno-unwind-tables)

# The library is optimized as a whole when it is linked. Programs link the objects' machine code,
# which takes no time.
option(STROP_LTO "With GCC and MinSizeRel, optimize the run-only library at link time" ON)
set(both_forms "")
if(STROP_LTO AND for_size AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(both_forms -flto -ffat-lto-objects)
endif()

# Compiles a target's sources as one unit. That is many times quicker, and they share instances of
# templates.
function(strop_join_sources_for_size target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  # GCC takes included sources for headers.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

function(strop_compile_small target)
  strop_join_sources_for_size(${target})
  # The warning is about changes in GCC 7.
  target_compile_options(${target} PRIVATE ${small_code} $<$<CXX_COMPILER_ID:GNU>:-Wno-psabi>)
endfunction()

function(strop_compile_small_layer target is_hot)
  strop_compile_small(${target})
  target_compile_options(${target} PRIVATE ${both_forms})
  if(is_hot)
    target_compile_options(${target} PRIVATE -O2
      # Only loops gain from padding.
      $<$<CXX_COMPILER_ID:GNU>:-falign-functions=1 -falign-jumps=1>)
  elseif(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # These split functions and their prologues, which costs code and unwind tables.
    target_compile_options(${target} PRIVATE
      -fno-partial-inlining -fno-shrink-wrap --param=early-inlining-insns=0
      # Lets GCC merge instances of a template that differ only in their types.
      -fno-strict-aliasing)
  endif()
endfunction()
