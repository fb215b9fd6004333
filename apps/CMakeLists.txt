# Apart, for its fuzzer.
strop_add_layer(npy SOURCES common/files/* USES ${model_layers} copy format_common runtime)

# What strop and strop-run share. Each has its own code behind the two decoders' headers.
strop_add_layer(app_common SOURCES common/* common/inputs/*
  USES ${model_layers} api format_common json lowering npy runtime
  MAY_INCLUDE ${public_headers} apps/cli/files/picture.h apps/cli/files/sound.h)

if(STROP_RUN_ONLY)
  add_subdirectory(runner)
  return()
endif()
strop_leave_out(runner/*)

find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(media REQUIRED IMPORTED_TARGET libexif samplerate sndfile stb)

add_executable(strop_cli)
strop_add_sources(strop_cli SOURCES cli/**
  USES app_common npy ${model_layers} ${kernel_layers} format_common format_strop_writer lowering
       passes quantizer tuning runtime api full_api diagnosis json model_tuning
  MAY_INCLUDE ${public_headers} absl/** CLI/* libexif/* samplerate.h sndfile.h stb_image.h)
strop_compile_options(strop_cli)
set_target_properties(strop_cli PROPERTIES OUTPUT_NAME strop)
target_link_libraries(strop_cli PRIVATE CLI11::CLI11 PkgConfig::media)
# It holds a header-only library, which takes long to optimize and does little work.
set_source_files_properties(cli/main.cc PROPERTIES COMPILE_OPTIONS -O0)

# The report's page is compiled in, with its style and scripts in their places.
foreach(part page.css widgets.js charts.js graphs.js page.js page.html)
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/cli/report/${part})
  file(READ ${path} ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
string(CONFIGURE "${page.html}" page @ONLY)
file(CONFIGURE OUTPUT ${STROP_GENERATED_DIR}/apps/cli/report/page.inc
     CONTENT "R\"page(@page@)page\"\n" @ONLY)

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
