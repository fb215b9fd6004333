# All that an app may include of the library: the public API, one header for Strop's own programs,
# and utilities that know nothing of graphs.
set(app_layers platform tensor json tools)
set(app_headers ${public_headers} schema/formats/common/file_kind.h schema/formats/common/labels.h)

# A library of its own, so that its fuzzer can link it.
strop_add_layer(npy SOURCES common/files/* USES platform tensor
  MAY_INCLUDE schema/formats/common/file_kind.h)
target_link_libraries(strop_npy PRIVATE strop_format_common)

# What strop and strop-run share. Each has its own code behind the two decoders' headers.
strop_add_layer(app_common SOURCES common/* common/inputs/* USES ${app_layers} npy
  MAY_INCLUDE ${app_headers} apps/cli/files/picture.h apps/cli/files/sound.h)

if(STROP_RUN_ONLY)
  add_subdirectory(runner)
  return()
endif()

set(built ${platform_apps})
if(cli IN_LIST built AND STROP_BUILD_EXAMPLES)
  list(APPEND built examples)
endif()
if(STROP_BUILD_PYTHON)
  list(APPEND built python)
endif()
strop_leave_out_other_folders(${CMAKE_CURRENT_SOURCE_DIR} common drop_in ${built})

# Linked by the drop-in libraries, the command line and the Python package.
add_library(strop_drop_in_common STATIC)
strop_add_sources(strop_drop_in_common SOURCES drop_in/common/*)
strop_compile_options(strop_drop_in_common)
set_target_properties(strop_drop_in_common PROPERTIES STROP_PATTERNS apps/drop_in/common/*)
if(NOT drop_in IN_LIST built)
  strop_leave_out_other_folders(drop_in common)
endif()

foreach(app IN LISTS built)
  add_subdirectory(${app})
endforeach()
