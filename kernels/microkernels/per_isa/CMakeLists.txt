# The microkernels, once per instruction set. Only Highway's headers are needed, as dispatch.cc
# chooses among them. Each name here has its rows in ../list.h.

# A shared inline function could be linked in its AVX-512 form, so they include next to nothing.
strop_check_includes(strop_microkernels SOURCES **
  MAY_INCLUDE arm_neon.h hwy/highway.h immintrin.h wasm_simd128.h
    kernels/microkernels/list.h schema/support/family.h)
strop_find_sources(sources *)
strop_apply_kernel_list(table.cc)

# On Arm, each file of neon/ takes the place of the portable one of its name.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|^arm")
  list(TRANSFORM sources REPLACE "/(pooling|quantized_elementwise)\\.cc$" "/neon/\\1.cc")
endif()

function(strop_add_isa name sources)
  add_library(strop_simd_${name} OBJECT ${sources})
  strop_compile_options(strop_simd_${name})
  target_link_libraries(strop_simd_${name} PRIVATE external::highway)
  target_compile_definitions(strop_simd_${name} PRIVATE
    STROP_SIMD_ISA=${name} HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES HWY_DISABLE_CACHE_CONTROL)
  # Optimized in every build: a Highway function left out of line could be shared between units.
  # With a section for each microkernel, a kernel list can leave some out.
  target_compile_options(strop_simd_${name} PRIVATE
    -O2 -fno-exceptions -fno-tree-slp-vectorize -ffunction-sections ${ARGN}
    ${platform_microkernel_options}
    "$<$<CONFIG:MinSizeRel>:-fno-asynchronous-unwind-tables;-fno-unwind-tables>")
  target_sources(strop_microkernels PRIVATE $<TARGET_OBJECTS:strop_simd_${name}>)
  # For the libraries that are made of objects, as a layer's own do not include these.
  set_property(GLOBAL APPEND PROPERTY STROP_PER_ISA_OBJECTS strop_simd_${name})
endfunction()

strop_find_sources(arm_sources arm/*)
set(unscheduled ${arm_sources})
list(FILTER unscheduled EXCLUDE REGEX "gemm_small_n\\.cc$")
# GCC's first scheduling pass ignores how many registers there are.
set_source_files_properties(${unscheduled} attention_panels.cc attention_rows.cc narrow_weights.cc
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
list(FILTER arm_sources EXCLUDE REGEX "f16\\.cc$")

if(EMSCRIPTEN)
  include(wasm/isa.cmake)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  set(avx512 ${avx2} -mavx512f -mavx512cd -mavx512vl -mavx512dq -mavx512bw)
  strop_find_sources(sources * x86/*)
  strop_add_isa(sse4 "${sources}" -msse4.2)
  strop_add_isa(avx2 "${sources}" ${avx2})
  set(vnni_sources x86/block_gemm.cc x86/depthwise_int8.cc x86/gemm_int8.cc)
  strop_add_isa(avx_vnni "${vnni_sources}" ${avx2} -mavxvnni)
  strop_add_isa(avx512 "${sources}" ${avx512})
  strop_add_isa(avx512_vnni "${vnni_sources}" ${avx512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Highway's functions are marked as needing the cryptographic extension, and inline only into code
  # that is too. No microkernel uses it, so they run on a Raspberry Pi, which lacks it.
  strop_add_isa(neon "${sources};${arm_sources}" -march=armv8-a+crypto)
  strop_find_sources(half_sources half/*)
  set(armv8_2 -march=armv8.2-a+crypto)
  strop_add_isa(neon_fp16 "${half_sources};arm/depthwise_f16.cc;arm/gemm_f16.cc" ${armv8_2}+fp16)
  strop_add_isa(neon_dot "arm/block_gemm.cc;arm/depthwise_int8.cc;arm/gemm_int8.cc"
    ${armv8_2}+dotprod)
  strop_add_isa(neon_a55 "arm/gemm_f16.cc;arm/gemm_f32.cc;arm/gemm_int8.cc"
    ${armv8_2}+dotprod+fp16 -DSTROP_NARROW_LOADS)
  strop_add_isa(neon_i8mm "arm/block_gemm.cc;arm/gemm_int8.cc" ${armv8_2}+dotprod+i8mm)
  strop_add_isa(neon_bf16 arm/gemm_bf16.cc ${armv8_2}+bf16)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^arm")
  # Highway takes this macro, which only Clang defines, as the sign of fused multiply-add.
  strop_add_isa(neon32 "${sources};${arm_sources}"
    -mfpu=neon-vfpv4 "$<$<CXX_COMPILER_ID:GNU>:-mfp16-format=ieee$<SEMICOLON>-D__ARM_VFPV4__>")
endif()
