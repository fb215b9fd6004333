# LiteRT's interpreter over the public API. The Python package links it too, to its own copy of Strop.
add_library(strop_litert STATIC)
strop_add_sources(strop_litert SOURCES interpreter/* USES drop_in_common
  MAY_INCLUDE ${public_headers} nlohmann/*)
strop_compile_options(strop_litert)
set_target_properties(strop_litert PROPERTIES STROP_PATTERNS apps/drop_in/litert/interpreter/*)
target_include_directories(strop_litert PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(strop_litert PRIVATE external::json)

strop_add_drop_in_library(tensorflowlite_c SOURCES c_api/* USES litert
  MAY_INCLUDE fcntl.h sys/mman.h sys/stat.h unistd.h)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(strop_drop_in_tensorflowlite_c PRIVATE LINKER:--version-script=${exports})
set_property(TARGET strop_drop_in_tensorflowlite_c APPEND PROPERTY LINK_DEPENDS ${exports})
