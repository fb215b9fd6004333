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
strop_leave_out(runner/*)

find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(media REQUIRED IMPORTED_TARGET libexif samplerate sndfile stb)

add_subdirectory(drop_in)

add_executable(strop_cli)
strop_add_sources(strop_cli SOURCES cli/**
  USES ${app_layers} app_common drop_in_common npy
  MAY_INCLUDE ${app_headers} absl/** CLI/* libexif/* samplerate.h sndfile.h stb_image.h)
strop_compile_options(strop_cli)
set_target_properties(strop_cli PROPERTIES OUTPUT_NAME strop)
target_link_libraries(strop_cli PRIVATE CLI11::CLI11 PkgConfig::media)
# It holds a header-only library, which takes long to optimize and does little work.
set_source_files_properties(cli/main.cc PROPERTIES COMPILE_OPTIONS -O0)

if(STROP_BUILD_EXAMPLES)
  add_subdirectory(examples)
else()
  strop_leave_out(examples/**)
endif()

if(STROP_BUILD_PYTHON)
  add_subdirectory(python)
else()
  strop_leave_out(python/**)
endif()
