find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(media REQUIRED IMPORTED_TARGET libexif samplerate sndfile stb)

strop_sources(sources cli)
add_executable(strop_cli ${sources})
strop_compile_options(strop_cli)
set_target_properties(strop_cli PROPERTIES OUTPUT_NAME strop)
target_link_libraries(strop_cli PRIVATE
  strop_api strop_quantizer CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::media)
# These two hold the header-only libraries, which take long to optimize and do little work.
set_source_files_properties(cli/json.cc cli/main.cc PROPERTIES COMPILE_OPTIONS -O0)

if(STROP_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()

if(STROP_BUILD_PYTHON)
  add_subdirectory(python)
endif()
