strop_sources(sources .)
strop_add_layer(api SOURCES ${sources} MAY_INCLUDE schema kernels optimizer runtime)
target_include_directories(strop_api PUBLIC ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(strop_api PUBLIC strop_diagnosis strop_loader strop_runtime strop_tuning)
set_source_files_properties(process.cc PROPERTIES
  COMPILE_DEFINITIONS STROP_VERSION="${PROJECT_VERSION}")
# At -O2, GCC vectorizes only loops that need no remainder.
set_source_files_properties(resampler.cc PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
