# All of this folder that the executor needs.
strop_sources(sources lowering)
strop_add_layer(lowering SOURCES ${sources} MAY_INCLUDE schema kernels optimizer/lowering)
target_link_libraries(strop_lowering PUBLIC strop_kernels)

strop_sources(sources passes)
strop_add_layer(passes SOURCES ${sources} MAY_INCLUDE schema kernels optimizer/passes)
target_link_libraries(strop_passes PUBLIC strop_kernels)

strop_sources(sources quantizer)
strop_add_layer(quantizer SOURCES ${sources}
                MAY_INCLUDE schema kernels optimizer/passes optimizer/quantizer)
target_link_libraries(strop_quantizer PUBLIC strop_passes)

strop_sources(sources advisor)
strop_add_layer(advisor SOURCES ${sources}
                MAY_INCLUDE schema kernels optimizer/advisor optimizer/lowering optimizer/passes)
target_link_libraries(strop_advisor PUBLIC strop_lowering strop_passes)

find_package(PkgConfig REQUIRED)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
strop_sources(sources tuning)
strop_add_layer(tuning SOURCES ${sources}
                MAY_INCLUDE schema kernels optimizer/lowering optimizer/tuning)
target_link_libraries(strop_tuning PUBLIC strop_lowering PRIVATE PkgConfig::zlib)
