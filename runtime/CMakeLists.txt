# Runs a graph, and needs no importer or pass.
file(GLOB sources CONFIGURE_DEPENDS *.cc *.h)
strop_add_layer(runtime SOURCES ${sources} MAY_INCLUDE schema kernels optimizer/lowering runtime)
target_link_libraries(strop_runtime PUBLIC strop_lowering)

# Turns a file into an optimized graph.
strop_sources(sources loader)
strop_add_layer(loader SOURCES ${sources} MAY_INCLUDE schema optimizer/passes runtime)
target_link_libraries(strop_loader PUBLIC strop_formats strop_passes)

add_subdirectory(diagnosis)
add_subdirectory(api)
add_subdirectory(tuning)
