# WebAssembly's SIMD is close to SSE4, and shares the tiles of x86/. Where that multiplies bytes,
# which WebAssembly cannot, this folder has its own.
strop_find_sources(sources * wasm/*
  x86/depthwise_f32.cc x86/depthwise_int8.cc x86/gemm_f32.cc x86/gemm_int8.cc x86/gemm_small_n.cc
  x86/gemv_f32.cc)
strop_add_isa(simd128 "${sources}")
