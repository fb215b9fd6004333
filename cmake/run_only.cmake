# The whole build under STROP_RUN_ONLY: libstrop_run.so, which has the full C API but only runs
# .strop files, and the program strop-run.
include(cmake/small_code.cmake)
include(cmake/abseil.cmake)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(Threads REQUIRED)
find_path(STROP_FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_path(STROP_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

strop_sources(sources schema/graph schema/ops schema/os schema/support schema/tensor
  schema/formats/strop kernels/common kernels/core kernels/eigen kernels/reference
  optimizer/lowering runtime/api runtime/loader runtime/run_only)
file(GLOB more CONFIGURE_DEPENDS kernels/*.cc kernels/microkernels/*.cc kernels/simd/*.cc
  kernels/onednn/absent.cc
  runtime/*.cc schema/formats/common/flex_map.cc schema/formats/common/unsupported_operators.cc)
list(APPEND sources ${more})
# runtime/run_only and kernels/core/thread_team_absent.cc stand in for these.
list(FILTER sources EXCLUDE REGEX
  "/(strop/(zlib|writer)/.*|os/(file_lock|subprocess)|thread_team_openmp|api/full/.*)\\.cc$")
list(FILTER sources INCLUDE REGEX "\\.cc$")

# Where a run spends its time, apart from kernels/microkernels/per_isa, which is always optimized for speed.
if(for_size)
  set(inner_loops "/kernels/eigen/|/(attention_head|float_conversion|recurrent_steps|requantize|type_conversion|copy_list|layout_conversion|resampler|strided_copy|tile_loops)\\.cc$")
else()
  set(inner_loops "/kernels/|/resampler\\.cc$")
endif()
set(fast_sources ${sources})
list(FILTER fast_sources INCLUDE REGEX ${inner_loops})
list(FILTER sources EXCLUDE REGEX ${inner_loops})

add_library(strop_core OBJECT ${sources})
add_library(strop_loops OBJECT ${fast_sources})
foreach(target strop_core strop_loops)
  strop_compile_options(${target})
  if(for_size)
    strop_compile_small(${target})
    target_compile_options(${target} PRIVATE ${both_forms})
  endif()
  target_include_directories(${target} PUBLIC runtime/include)
  target_include_directories(${target} SYSTEM PRIVATE
    ${STROP_FLATBUFFERS_INCLUDE_DIR} ${STROP_XXHASH_INCLUDE_DIR})
  target_link_libraries(${target} PUBLIC strop_abseil Threads::Threads PRIVATE Eigen3::Eigen)
  target_compile_definitions(${target} PRIVATE ${STROP_EIGEN_DEFINITIONS})
endforeach()
if(for_size AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # These split functions and their prologues, which costs code and unwind tables.
  target_compile_options(strop_core PRIVATE -fno-partial-inlining -fno-shrink-wrap
    --param=early-inlining-insns=0)
endif()
target_compile_options(strop_loops PRIVATE $<$<CONFIG:MinSizeRel>:-O2>
  $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
set_source_files_properties(runtime/api/process.cc PROPERTIES
  COMPILE_DEFINITIONS STROP_VERSION="${PROJECT_VERSION}")
file(GLOB schemas CONFIGURE_DEPENDS schema/formats/strop/*.fbs)
strop_add_flatbuffers(strop_core ${schemas})

# The inner loops add themselves to this target.
add_library(strop_kernels STATIC $<TARGET_OBJECTS:strop_core> $<TARGET_OBJECTS:strop_loops>)
set_target_properties(strop_kernels PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(strop_kernels PUBLIC strop_abseil Threads::Threads)
target_include_directories(strop_kernels PUBLIC runtime/include)
add_subdirectory(kernels/microkernels/per_isa)
include(cmake/kernel_list.cmake)

add_library(strop_run SHARED $<TARGET_OBJECTS:strop_core> $<TARGET_OBJECTS:strop_loops>)
add_library(strop::run ALIAS strop_run)
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
set_target_properties(strop_run PROPERTIES LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
target_include_directories(strop_run INTERFACE ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(strop_run PRIVATE strop_kernels)
target_link_options(strop_run PRIVATE
  LINKER:--version-script=${exports},--gc-sections,--no-undefined,-O1
  # Worker threads outlive a dlclose, so their code must too.
  LINKER:-z,nodelete)
if(both_forms)
  target_link_options(strop_run PRIVATE -flto -flto-partition=one -Wno-psabi)
endif()
install(DIRECTORY runtime/include/strop TYPE INCLUDE)
install(TARGETS strop_run)

# Programs are static if abseil is, so that they work on a board with nothing installed.
function(strop_add_small_program name)
  add_executable(${name} ${ARGN})
  strop_compile_options(${name})
  if(for_size)
    strop_compile_small(${name})
  endif()
  target_link_libraries(${name} PRIVATE strop_kernels)
  target_link_options(${name} PRIVATE -fno-lto LINKER:--gc-sections
    $<$<BOOL:${STROP_ABSEIL_SOURCE}>:-static>)
endfunction()

if(STROP_BUILD_APPS)
  add_subdirectory(apps/runner)
endif()
if(STROP_BUILD_TESTS)
  add_subdirectory(tests/edge)
endif()
