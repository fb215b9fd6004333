set(below ${model_layers} ${kernel_layers} lowering)
set(public_headers strop/strop.h strop/strop.hpp)
set(public_headers ${public_headers} PARENT_SCOPE)

# Runs a graph.
strop_add_layer(runtime SOURCES * USES ${below})

# Turns a file into an optimized graph. Each library has its own code behind the two headers.
strop_add_layer(loader SOURCES loader/* USES ${model_layers} format_common
  MAY_INCLUDE optimizer/passes/optimizer.h schema/formats/read_model.h)

# Scales pictures for an input.
strop_add_layer(resampler HOT SOURCES resampler/* USES platform)

# The part of the C API that both libraries have, which has its own code behind the last two headers.
strop_add_layer(api SOURCES api/* USES ${below} format_common loader resampler runtime
  MAY_INCLUDE ${public_headers}
              runtime/api/full/optimizer_options.h schema/formats/strop/writer/writer.h)
strop_check_includes(strop_api SOURCES include/strop/* MAY_INCLUDE ${public_headers})
target_include_directories(strop_api PUBLIC include)
set_source_files_properties(api/process.cc PROPERTIES
  COMPILE_DEFINITIONS STROP_VERSION="${PROJECT_VERSION}")

# For reports, and for the programs' output.
if(STROP_BUILD_APPS OR NOT STROP_RUN_ONLY)
  find_path(STROP_JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
  strop_add_layer(json SOURCES json/* MAY_INCLUDE nlohmann/*)
  target_include_directories(strop_json SYSTEM PUBLIC ${STROP_JSON_INCLUDE_DIR})
  if(NOT for_size)
    # It holds a header-only library, which takes long to optimize and does little work.
    target_compile_options(strop_json PRIVATE -O0)
  endif()
endif()

if(STROP_RUN_ONLY)
  # Stands in for the rest.
  strop_add_layer(run_only SOURCES run_only/* USES ${below} api format_common format_strop
    MAY_INCLUDE optimizer/passes/optimizer.h runtime/api/full/optimizer_options.h
                schema/formats/read_model.h schema/formats/strop/writer/writer.h)
  strop_apply_kernel_list(run_only/read_model.cc)
  return()
endif()
strop_leave_out(run_only/*)

target_link_libraries(strop_loader PUBLIC strop_formats strop_passes)

# Prepares a model ahead of time, which takes running it.
strop_add_layer(model_tuning SOURCES tuning/** USES ${below} runtime tuning)

# Profiling and comparing.
strop_add_layer(diagnosis SOURCES diagnosis/**
  USES ${below} advisor json loader model_tuning passes runtime)

# The rest of the C API.
strop_add_layer(full_api SOURCES api/full/*
  USES ${below} api diagnosis format_strop_writer tuning
  MAY_INCLUDE ${public_headers})
target_link_libraries(strop_api PRIVATE strop_full_api)
