# Every kernel against the reference, as a program that an emulator or a board can run.
set(tests ${PROJECT_SOURCE_DIR}/tests)
file(GLOB samplers CONFIGURE_DEPENDS ${tests}/kernels/*_samples.cc)
add_executable(kernels_test ${samplers}
  ${tests}/api/allocation_watch.cc ${tests}/kernels/fenced_run.cc ${tests}/kernels/registry_test.cc
  ${tests}/kernels/microkernel_list_test.cc ${tests}/kernels/products_test.cc
  ${tests}/kernels/cost_test.cc ${tests}/kernels/winograd_test.cc
  ${tests}/kernels/winograd_1d_test.cc ${tests}/kernels/eigen_quantized_test.cc
  ${tests}/kernels/elementwise_microkernels_test.cc ${tests}/kernels/half_activations_test.cc
  ${tests}/kernels/common/float_conversion_test.cc
  ${tests}/runtime/float_mode_test.cc ${tests}/support/test_graph.cc ${tests}/support/testing.cc)
strop_make_small_program(kernels_test)
set_target_properties(kernels_test PROPERTIES EXCLUDE_FROM_ALL ON)
target_compile_options(kernels_test PRIVATE -O0)
target_link_libraries(kernels_test PRIVATE GTest::gtest_main)
