# The only layer of the libraries that may include the operating system's headers.
set(os_sources os/*)
foreach(folder IN LISTS platform_folders)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/os/${folder})
    list(APPEND os_sources os/${folder}/*)
  endif()
endforeach()
strop_add_layer(platform SOURCES ${os_sources} support/* MAY_INCLUDE ${platform_headers})
strop_leave_out_other_folders(os ${platform_folders})
target_link_libraries(strop_platform PUBLIC
  absl::cleanup absl::hash absl::function_ref absl::inlined_vector
  absl::span absl::status absl::statusor absl::str_format absl::strings ${platform_libraries})

strop_add_layer(tensor SOURCES tensor/* USES platform)

strop_add_layer(graph SOURCES graph/* USES platform tensor)

strop_add_layer(operators SOURCES ops/** USES platform tensor graph)
strop_apply_kernel_list(ops/families.cc)

# What a model is. Nearly every later layer uses all four.
set(model_layers platform tensor graph operators)
set(model_layers ${model_layers} PARENT_SCOPE)

strop_add_layer(format_common SOURCES formats/common/* USES ${model_layers}
  MAY_INCLUDE flatbuffers/*)
target_link_libraries(strop_format_common PUBLIC external::flatbuffers)

# The container of a .strop file, and its reader.
strop_add_layer(format_strop SOURCES formats/strop/* USES ${model_layers} format_common
  MAY_INCLUDE xxhash.h)
strop_add_flatbuffers(strop_format_strop formats/strop)
target_link_libraries(strop_format_strop PRIVATE external::xxhash)

if(STROP_RUN_ONLY)
  return()
endif()

strop_add_layer(format_strop_zlib SOURCES formats/strop/zlib/* USES platform
  MAY_INCLUDE schema/formats/strop/container.h zlib.h)
target_link_libraries(strop_format_strop_zlib PRIVATE external::zlib)
target_link_libraries(strop_format_strop PRIVATE strop_format_strop_zlib)

strop_add_layer(format_strop_writer SOURCES formats/strop/writer/* USES ${model_layers} format_strop)

strop_add_layer(format_onnx SOURCES formats/onnx/** USES ${model_layers} format_common
  MAY_INCLUDE flatbuffers/* protozero/*)
target_link_libraries(strop_format_onnx PRIVATE external::protozero)

strop_add_layer(format_tflite SOURCES formats/tflite/** USES ${model_layers} format_common
  MAY_INCLUDE flatbuffers/* zip.h)
strop_add_flatbuffers(strop_format_tflite formats/tflite)
target_link_libraries(strop_format_tflite PRIVATE external::libzip)

# Tells the formats apart, and calls the right reader. Linking it brings every format.
strop_add_layer(formats SOURCES formats/*
  USES ${model_layers} format_common format_onnx format_strop format_tflite)
target_link_libraries(strop_formats INTERFACE strop_format_strop_writer)
