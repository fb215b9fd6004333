set(below ${model_layers} ${kernel_layers})

strop_add_layer(lowering SOURCES lowering/** USES ${below}
  MAY_INCLUDE kernels/common/float_conversion.h kernels/common/resize_taps.h)
strop_apply_kernel_list(lowering/growing_axes.cc)
strop_apply_kernel_list(lowering/precision.cc)

if(STROP_RUN_ONLY)
  return()
endif()

strop_add_layer(passes SOURCES passes/** USES ${below})
strop_add_layer(quantizer SOURCES quantizer/** USES ${model_layers} kernel_core passes)
strop_add_layer(advisor SOURCES advisor/** USES ${below} lowering passes quantizer)

strop_add_layer(tuning SOURCES tuning/** USES ${below} lowering MAY_INCLUDE zlib.h)
target_link_libraries(strop_tuning PRIVATE external::zlib)
