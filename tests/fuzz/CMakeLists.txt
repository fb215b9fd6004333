add_library(strop_fuzz_targets STATIC exercise.cc planned_model.cc targets.cc)
strop_compile_options(strop_fuzz_targets)
target_link_libraries(strop_fuzz_targets PUBLIC strop_loader strop_model_tuning strop_npy
                      strop_replay strop_test_generators)

# Every build compiles the entry points, so that they keep up with the code.
add_library(strop_fuzz_entry OBJECT libfuzzer/main.cpp)
strop_test_options(strop_fuzz_entry)
if(CMAKE_CXX_FLAGS_DEBUG MATCHES fuzzer-no-link)
  add_executable(fuzzer $<TARGET_OBJECTS:strop_fuzz_entry>)
  target_link_libraries(fuzzer PRIVATE strop_fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

add_executable(write_seeds write_seeds/main.cpp)
strop_test_options(write_seeds)
target_link_libraries(write_seeds PRIVATE strop_fuzz_targets)
