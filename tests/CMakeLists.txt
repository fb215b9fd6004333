# Test code is compiled without optimization, which builds it in half the time.
function(strop_test_options target)
  strop_compile_options(${target})
  target_compile_options(${target} PRIVATE -O0)
endfunction()

# Every .cc file under a folder. A program of its own there has a main.cpp.
function(strop_test_sources result folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.cc)
  set(${result} ${files} PARENT_SCOPE)
endfunction()

strop_test_sources(sources support)
add_library(strop_test_support STATIC ${sources})
strop_compile_options(strop_test_support)
target_link_libraries(strop_test_support PUBLIC strop_kernels GTest::gmock)

# Random nodes and graphs, which also seed the fuzzers.
file(GLOB generators CONFIGURE_DEPENDS kernels/*_samples.cc optimizer/random_graph.cc
     optimizer/random_decompositions.cc)
add_library(strop_test_generators STATIC ${generators})
strop_test_options(strop_test_generators)
target_link_libraries(strop_test_generators PUBLIC strop_test_support)

# strop_add_tests(FOLDER library...) makes one program from the tests in a folder.
function(strop_add_tests folder)
  strop_test_sources(sources ${folder})
  list(REMOVE_ITEM sources ${generators})
  add_executable(${folder}_test ${sources})
  strop_test_options(${folder}_test)
  target_link_libraries(${folder}_test PRIVATE ${ARGN} strop_test_support GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# strop_repeat_on_lesser_cpus(FOLDER FILTER isa...) runs the matching tests again for each
# instruction set, which can be limited only once in a process.
function(strop_repeat_on_lesser_cpus folder filter)
  target_sources(${folder}_test PRIVATE isa_limit.cc)
  foreach(isa IN LISTS ARGN)
    add_test(NAME ${folder}_${isa} COMMAND ${folder}_test --gtest_filter=${filter})
    set_tests_properties(${folder}_${isa} PROPERTIES ENVIRONMENT STROP_TEST_MAX_ISA=${isa})
  endforeach()
endfunction()

strop_add_tests(schema)
strop_add_tests(formats strop_formats external::protozero external::zlib)
strop_add_tests(kernels strop_onednn_exact strop_test_generators)
target_sources(kernels_test PRIVATE api/allocation_watch.cc)
strop_repeat_on_lesser_cpus(kernels *simd*:Simd*:*onednn* baseline avx2 avx_vnni avx512)
strop_add_tests(optimizer strop_passes strop_runtime strop_test_generators)
# The size of a block of channels follows the instruction set, and so do the kernels of a band.
strop_repeat_on_lesser_cpus(optimizer Lowering.*:MergedSteps.* baseline avx2)
strop_add_tests(runtime strop_runtime strop_loader)
target_sources(runtime_test PRIVATE api/allocation_watch.cc)
strop_add_tests(diagnosis strop_diagnosis)
strop_add_tests(tuning strop_model_tuning strop_loader)
strop_add_tests(replay strop_fuzz_targets strop_passes)
target_sources(replay_test PRIVATE api/allocation_watch.cc)
strop_repeat_on_lesser_cpus(replay Replay.* baseline avx2)

# The public headers, at the oldest standards that they promise and with nothing else on the path.
add_library(strop_api_users OBJECT api/from_c.c api/from_cpp17.cpp)
set_target_properties(strop_api_users PROPERTIES
  C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_include_directories(strop_api_users PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
target_compile_options(strop_api_users PRIVATE -O0 -Wall -Wextra -Wshadow -Wconversion -pedantic-errors
  $<$<BOOL:${STROP_WERROR}>:-Werror>)
strop_add_tests(api strop_api strop_api_users external::protozero)
target_sources(api_test PRIVATE formats/onnx/protos.cc)

# It replaces malloc, so it is a program of its own, which tests/api/test_memory.py drives.
add_executable(memory_probe api/memory_probe/main.cpp)
strop_test_options(memory_probe)
target_link_libraries(memory_probe PRIVATE strop::strop)

# For docs/operators.md.
add_executable(list_operators docs/list_operators/main.cpp)
strop_test_options(list_operators)
target_link_libraries(list_operators PRIVATE strop_formats strop_kernels)

add_executable(profile_sum EXCLUDE_FROM_ALL benchmarks/profile_sum.cc)
strop_test_options(profile_sum)
target_link_libraries(profile_sum PRIVATE strop_diagnosis)

add_subdirectory(fuzz)
