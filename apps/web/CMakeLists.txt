# The npm package: strop.wasm, the TypeScript around it, and an example page.

# What a page needs: the importers, the optimizer and the kernels. Objects, since the stand-in for
# the tuner is called from below. The linker keeps the first copy of an inline function, so the
# smaller ones come first, and those that do not clean up come last.
set(cold_layers
  platform tensor graph operators format_common format_strop_zlib formats kernel_core no_openmp
  microkernels reference simd no_onednn kernels lowering runtime loader api)
set(hot_layers copy kernel_common eigen resampler)
set(loading_layers format_onnx format_strop format_tflite passes)

foreach(layer IN LISTS hot_layers)
  target_compile_options(strop_${layer} PRIVATE -Os)
endforeach()
# After a failed load the package drops the whole instance. So exceptions may pass through these
# layers without running destructors, the calls of which are much of their code.
foreach(layer IN LISTS loading_layers)
  target_compile_options(strop_${layer} PRIVATE -fignore-exceptions)
endforeach()

function(strop_drop_sources target regex)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources EXCLUDE REGEX ${regex})
  set_property(TARGET ${target} PROPERTY SOURCES ${sources})
endfunction()

# There are no files, so os/web replaces the code for them that the other systems share.
strop_drop_sources(strop_platform "/os/(file|folder|path|side_file)\\.cc$")

# Every family of kernels but those for other CPUs: Arm's f16, x86's casts, and the integer kernels
# for a CPU without microkernels.
set(table ${PROJECT_SOURCE_DIR}/kernels/families.cc)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
file(READ ${table} families)
string(REGEX MATCHALL "(reference|eigen|simd)/[a-z0-9_]+\"," families "${families}")
list(TRANSFORM families REPLACE "\"," "")
list(FILTER families EXCLUDE REGEX "^(simd/(cast|hal[fv])|eigen/(dynamic|quantized)_)")
list(JOIN families , families)
set_property(SOURCE ${table} TARGET_DIRECTORY strop_kernels
  PROPERTY COMPILE_DEFINITIONS STROP_LISTED_FAMILIES=",${families},")

add_executable(strop_web)
strop_add_sources(strop_web SOURCES * MAY_INCLUDE runtime/api/full/optimizer_options.h)
# The one file of the loading layers that catches exceptions, which it could not among them.
strop_drop_sources(strop_format_onnx "/messages\\.cc$")
target_sources(strop_web PRIVATE ${PROJECT_SOURCE_DIR}/schema/formats/onnx/messages.cc)
strop_compile_options(strop_web)
foreach(layer IN LISTS cold_layers hot_layers loading_layers ITEMS simd_simd128)
  target_sources(strop_web PRIVATE $<TARGET_OBJECTS:strop_${layer}>)
endforeach()
target_include_directories(strop_web PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(strop_web PRIVATE
  absl::hash absl::status absl::statusor absl::str_format absl::strings
  external::libzip external::protozero external::zlib)

# It exports the functions that the TypeScript declares.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS lib/c_api.ts)
file(STRINGS lib/c_api.ts exports REGEX "^  [a-z_]+\\(")
list(JOIN exports "\n" exports)
string(REGEX MATCHALL "[a-z_]+\\(" exports "${exports}")
list(TRANSFORM exports REPLACE "(.+)\\(" "_\\1")
list(JOIN exports , exports)

# The module is complete without Emscripten's JavaScript: lib/system.ts has all that it imports.
set_target_properties(strop_web PROPERTIES
  OUTPUT_NAME linked SUFFIX .wasm LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/lib/c_api.ts)
target_link_options(strop_web PRIVATE
  --no-entry -sSTANDALONE_WASM -sEXPORTED_FUNCTIONS=${exports} -fwasm-exceptions -sSUPPORT_LONGJMP=0
  # With more, a pointer could be negative in JavaScript.
  -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=2GB -sINITIAL_HEAP=1MB
  # An overflow of a stack that comes first traps, and overwrites nothing.
  -sSTACK_SIZE=2MB -Wl,--stack-first
  # At higher levels it runs wasm-opt, with flags that conda-forge's lacks. That needs the names.
  -O1 --profiling-funcs)

find_program(STROP_WASM_OPT wasm-opt REQUIRED)
add_custom_command(OUTPUT strop.wasm
  COMMAND ${STROP_WASM_OPT} $<TARGET_FILE:strop_web> -o strop.wasm -Oz
    # Functions that stay whole, and lie beside their like, compress better.
    --one-caller-inline-max-function-size 30 --reorder-functions-by-name
    --strip-debug --strip-producers --zero-filled-memory --low-memory-unused
    --enable-bulk-memory --enable-exception-handling --enable-multivalue --enable-mutable-globals
    --enable-nontrapping-float-to-int --enable-reference-types --enable-sign-ext --enable-simd
  DEPENDS strop_web
  VERBATIM)
add_custom_target(strop_npm DEPENDS strop.wasm)

configure_file(package.json.in package.json @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/strop.wasm DESTINATION lib)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/package.json ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION .)
install(FILES ${PROJECT_SOURCE_DIR}/docs/web.md DESTINATION . RENAME README.md)
install(FILES example/index.html example/page.css DESTINATION example)
strop_install_licences(licenses)
install(FILES ${EMSCRIPTEN_ROOT_PATH}/LICENSE DESTINATION licenses RENAME emscripten.txt)
install(FILES ${EMSCRIPTEN_ROOT_PATH}/system/lib/libc/musl/COPYRIGHT
  DESTINATION licenses RENAME musl.txt)
