find_package(Threads REQUIRED)
find_path(STROP_FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_path(STROP_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# The only layer of the libraries that may include the operating system's headers.
strop_add_layer(platform SOURCES os/* support/*
  MAY_INCLUDE dirent.h fcntl.h malloc.h pthread.h sched.h spawn.h sys/* unistd.h)
target_link_libraries(strop_platform PUBLIC
  absl::cleanup absl::hash absl::function_ref absl::inlined_vector
  absl::span absl::status absl::statusor absl::str_format absl::strings Threads::Threads)

strop_add_layer(tensor SOURCES tensor/* USES platform)

strop_add_layer(graph SOURCES graph/* USES platform tensor)

strop_add_layer(operators SOURCES ops/** USES platform tensor graph)
strop_apply_kernel_list(ops/families.cc)

# What a model is. Nearly every later layer uses all four.
set(model_layers platform tensor graph operators)
set(model_layers ${model_layers} PARENT_SCOPE)

strop_add_layer(format_common SOURCES formats/common/* USES ${model_layers}
  MAY_INCLUDE flatbuffers/*)
target_include_directories(strop_format_common SYSTEM PUBLIC ${STROP_FLATBUFFERS_INCLUDE_DIR})

# The container of a .strop file, and its reader.
strop_add_layer(format_strop SOURCES formats/strop/* USES ${model_layers} format_common
  MAY_INCLUDE xxhash.h)
strop_add_flatbuffers(strop_format_strop formats/strop)
target_include_directories(strop_format_strop SYSTEM PRIVATE ${STROP_XXHASH_INCLUDE_DIR})

if(STROP_RUN_ONLY)
  return()
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(flatbuffers REQUIRED IMPORTED_TARGET flatbuffers)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

strop_add_layer(format_strop_zlib SOURCES formats/strop/zlib/* USES platform
  MAY_INCLUDE schema/formats/strop/container.h zlib.h)
target_link_libraries(strop_format_strop_zlib PRIVATE PkgConfig::zlib)
target_link_libraries(strop_format_strop PRIVATE strop_format_strop_zlib)

strop_add_layer(format_strop_writer SOURCES formats/strop/writer/* USES ${model_layers} format_strop)
target_link_libraries(strop_format_strop_writer PRIVATE PkgConfig::flatbuffers)

strop_add_layer(format_onnx SOURCES formats/onnx/** USES ${model_layers} format_common
  MAY_INCLUDE flatbuffers/* protozero/*)
target_include_directories(strop_format_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(strop_format_onnx PRIVATE PkgConfig::flatbuffers)

strop_add_layer(format_tflite SOURCES formats/tflite/** USES ${model_layers} format_common
  MAY_INCLUDE flatbuffers/* zip.h)
strop_add_flatbuffers(strop_format_tflite formats/tflite)
target_link_libraries(strop_format_tflite PRIVATE PkgConfig::flatbuffers PkgConfig::libzip)

# Tells the formats apart, and calls the right reader. Linking it brings every format.
strop_add_layer(formats SOURCES formats/*
  USES ${model_layers} format_common format_onnx format_strop format_tflite)
target_link_libraries(strop_formats INTERFACE strop_format_strop_writer)
