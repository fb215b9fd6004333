# The replay-only library's C API, and what strop-run needs beyond it. The files that are named here
# know neither models nor sessions, so every library has them.
strop_add_layer(api
  SOURCES replay/api/* api/boundary.* api/frame* api/option* api/process.cc api/types.cc
          run_only/checksum.cc run_only/left_out.cc
  USES ${below} format_strop loader replay resampler
  MAY_INCLUDE ${public_headers})
target_include_directories(strop_api PUBLIC include)

# Only for the linter: cmake/run_only.cmake puts it into abseil, where that is built with Strop.
add_library(strop_no_cordz OBJECT EXCLUDE_FROM_ALL replay/abseil/no_cordz.cc)
strop_compile_options(strop_no_cordz)
target_link_libraries(strop_no_cordz PRIVATE absl::status)

if(STROP_BUILD_APPS)
  strop_add_layer(tools SOURCES tools/tools.h tools/options.cc api/inputs/made_up_numbers.* replay/tools/*
    USES platform tensor api json
    MAY_INCLUDE ${public_headers} kernels/core/target.h schema/graph/print.h)
endif()
