find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(media REQUIRED IMPORTED_TARGET libexif samplerate sndfile stb)

strop_sources(sources cli common)
# Apart, for its fuzzer.
set(npy ${CMAKE_CURRENT_SOURCE_DIR}/common/files/npy.cc)
add_library(strop_npy STATIC ${npy})
strop_compile_options(strop_npy)
target_link_libraries(strop_npy PUBLIC strop_runtime strop_formats)

list(REMOVE_ITEM sources ${npy})
add_executable(strop_cli ${sources})
strop_compile_options(strop_cli)
set_target_properties(strop_cli PROPERTIES OUTPUT_NAME strop)
target_link_libraries(strop_cli PRIVATE
  strop_api strop_model_tuning strop_npy strop_quantizer CLI11::CLI11 PkgConfig::media)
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
endif()

if(STROP_BUILD_PYTHON)
  add_subdirectory(python)
endif()
