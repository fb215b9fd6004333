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

# Runs a stored plan without its graph. The full build has it for the tests and the fuzzer.
if(STROP_REPLAY OR NOT STROP_RUN_ONLY)
  strop_add_layer(replay SOURCES replay/*
    USES ${model_layers} format_strop kernel_core replay_steps resampler)
endif()

set_source_files_properties(api/process.cc PROPERTIES
  COMPILE_DEFINITIONS STROP_VERSION="${PROJECT_VERSION}")

# For reports, and for the programs' output.
if(STROP_BUILD_APPS OR NOT STROP_RUN_ONLY)
  strop_add_layer(json SOURCES json/* MAY_INCLUDE nlohmann/*)
  target_link_libraries(strop_json PUBLIC external::json)
  if(NOT for_size)
    # It holds a header-only library, which takes long to optimize and does little work.
    target_compile_options(strop_json PRIVATE -O0)
  endif()
endif()

if(STROP_REPLAY)
  include(replay/api.cmake)
  return()
endif()

# The part of the C API that both libraries have, which has its own code behind the last header.
strop_add_layer(api SOURCES api/* USES ${below} format_common loader resampler runtime
  MAY_INCLUDE ${public_headers} runtime/api/full/optimizer_options.h)
strop_check_includes(strop_api SOURCES include/strop/* MAY_INCLUDE ${public_headers})
target_include_directories(strop_api PUBLIC include)

if(STROP_BUILD_APPS OR NOT STROP_RUN_ONLY)
  # Stand-ins for inputs that the caller has not given.
  strop_add_layer(made_up_inputs SOURCES api/inputs/* USES platform tensor api)

  # What Strop's own programs need beyond the public API. The layer has one header.
  strop_add_layer(tools SOURCES tools/* USES platform tensor api json made_up_inputs
    MAY_INCLUDE ${public_headers} kernels/core/target.h schema/graph/print.h)
endif()

if(STROP_RUN_ONLY)
  # Stands in for the rest.
  strop_add_layer(run_only SOURCES run_only/* USES ${below} api format_common format_strop
    MAY_INCLUDE optimizer/passes/optimizer.h runtime/api/full/optimizer_options.h
                schema/formats/read_model.h)
  strop_apply_kernel_list(run_only/read_model.cc)
  return()
endif()
strop_leave_out(run_only/** replay/api/* replay/tools/*)

target_link_libraries(strop_loader PUBLIC strop_formats strop_passes)

# Puts a plan as the steps of a replay.
strop_add_layer(recording SOURCES recording/*
  USES ${below} kernel_common microkernels replay_steps runtime simd)

# Prepares a model ahead of time, which takes running it.
strop_add_layer(model_tuning SOURCES tuning/** USES ${below} json loader recording runtime tuning)

# Inspecting, profiling and comparing.
strop_add_layer(diagnosis SOURCES diagnosis/**
  USES ${below} advisor json loader model_tuning passes quantizer runtime)

# Compresses a model, and writes it with its plans and kernel list.
strop_add_layer(conversion SOURCES conversion/*
  USES ${below} diagnosis format_common format_strop format_strop_writer json loader model_tuning
       quantizer runtime)

# Diagnoses as text, as a drawing and as a web page.
strop_add_layer(report SOURCES report/* USES ${model_layers} diagnosis json)
# The report's page is compiled in, with its style and scripts in their places.
foreach(part page.css widgets.js charts.js graphs.js page.js page.html)
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/report/${part})
  file(READ ${path} ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
string(CONFIGURE "${page.html}" page @ONLY)
file(CONFIGURE OUTPUT ${STROP_GENERATED_DIR}/runtime/report/page.inc
     CONTENT "R\"page(@page@)page\"\n" @ONLY)

# The rest of the C API.
strop_add_layer(full_api SOURCES api/full/*
  USES api conversion diagnosis format_strop_writer json made_up_inputs platform tuning
  MAY_INCLUDE ${public_headers} kernels/core/target.h kernels/core/float_mode.h
              schema/graph/onnx_source.h)
target_link_libraries(strop_api PRIVATE strop_full_api)

# The rest of tools/tools.h.
strop_add_layer(full_tools SOURCES tools/full/*
  USES api conversion diagnosis full_api passes platform quantizer report tools
  MAY_INCLUDE schema/formats/read_model.h)
target_link_libraries(strop_tools PRIVATE strop_full_tools)
