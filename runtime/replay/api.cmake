# The replay-only library's C API, and what strop-run needs beyond it. The files that are named here
# know neither models nor sessions, so every library has them.
strop_add_layer(api
  SOURCES replay/api/* api/boundary.* api/frame* api/option* api/process.cc api/types.cc
          run_only/checksum.cc run_only/left_out.cc
  USES ${below} format_strop loader replay resampler
  MAY_INCLUDE ${public_headers})
target_include_directories(strop_api PUBLIC include)

if(STROP_BUILD_APPS)
  strop_add_layer(tools SOURCES tools/tools.h tools/options.cc api/inputs/made_up_numbers.* replay/tools/*
    USES platform tensor api json
    MAY_INCLUDE ${public_headers} kernels/core/target.h schema/graph/print.h)
endif()
