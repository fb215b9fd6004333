# Prepares a model ahead of time, which takes running it.
strop_sources(sources .)
strop_add_layer(model_tuning SOURCES ${sources}
                MAY_INCLUDE schema kernels optimizer/lowering optimizer/tuning runtime)
target_link_libraries(strop_model_tuning PUBLIC strop_runtime strop_tuning)
