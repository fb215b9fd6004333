# The inner loops, once per instruction set. Only Highway's headers are needed, as kernels/simd
# does its own dispatch.
find_path(STROP_HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
file(GLOB loops CONFIGURE_DEPENDS *.cc)

# A kernel list changes only this one.
set_source_files_properties(table.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

function(strop_add_vector_unit name sources)
  add_library(strop_simd_${name} OBJECT ${sources})
  strop_compile_options(strop_simd_${name})
  target_include_directories(strop_simd_${name} SYSTEM PRIVATE ${STROP_HIGHWAY_INCLUDE_DIR})
  target_compile_definitions(strop_simd_${name} PRIVATE
    STROP_SIMD_UNIT=${name} HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES HWY_DISABLE_CACHE_CONTROL)
  # Optimized in every build: a Highway function left out of line could be shared between units.
  # With a section for each loop, a kernel list can leave some out.
  target_compile_options(strop_simd_${name} PRIVATE
    -O2 -fno-exceptions -fno-tree-slp-vectorize -ffunction-sections ${ARGN}
    "$<$<CONFIG:MinSizeRel>:-fno-asynchronous-unwind-tables;-fno-unwind-tables>")
  target_sources(strop_kernels PRIVATE $<TARGET_OBJECTS:strop_simd_${name}>)
  # The static library is made of each listed target's own objects.
  set_property(GLOBAL APPEND PROPERTY STROP_LAYERS strop_simd_${name})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  set(avx512 ${avx2} -mavx512f -mavx512vl -mavx512dq -mavx512bw)
  strop_add_vector_unit(sse4 "${loops}" -msse4.2)
  strop_add_vector_unit(avx2 "${loops}" ${avx2})
  strop_add_vector_unit(avx512 "${loops}" ${avx512})
  strop_add_vector_unit(avx512_vnni gemm_int8.cc ${avx512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Highway's functions are marked as needing the cryptographic extension, and inline only into code
  # that is too. No loop uses it, so they run on a Raspberry Pi, which lacks it.
  strop_add_vector_unit(neon "${loops}" -march=armv8-a+crypto)
  strop_add_vector_unit(neon_dot gemm_int8.cc -march=armv8.2-a+crypto+dotprod)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^arm")
  strop_add_vector_unit(neon "${loops}" -mfpu=neon-vfpv4 -mfp16-format=ieee)
endif()
