find_package(absl REQUIRED)
find_package(Threads REQUIRED)

strop_sources(sources graph ops os support tensor)
strop_add_layer(schema SOURCES ${sources} MAY_INCLUDE schema)
target_link_libraries(strop_schema PUBLIC
  absl::cleanup absl::hash absl::function_ref absl::inlined_vector
  absl::span absl::status absl::statusor absl::str_format absl::strings Threads::Threads)

# Apart from the graph, so that a runtime can be linked without the importers.
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(flatbuffers REQUIRED IMPORTED_TARGET flatbuffers)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(STROP_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

strop_sources(sources formats)
strop_add_layer(formats SOURCES ${sources} MAY_INCLUDE schema)
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS formats/*.fbs)
strop_add_flatbuffers(strop_formats ${schemas})
target_include_directories(strop_formats SYSTEM PRIVATE
  ${PROTOZERO_INCLUDE_DIR} ${STROP_XXHASH_INCLUDE_DIR})
target_link_libraries(strop_formats
  PUBLIC strop_schema
  PRIVATE PkgConfig::flatbuffers PkgConfig::libzip PkgConfig::zlib)
