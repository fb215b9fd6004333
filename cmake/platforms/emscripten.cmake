# WebAssembly, for the npm package in apps/web. linux.cmake says what each of these is for.

# Nothing of POSIX is linked: the package calls no function that opens a file.
set(platform_folders web)
set(platform_headers "")
set(platform_libraries "")
set(platform_apps web)
set(platform_microkernel_options "")

# The shared library is never built, but CMake would otherwise take it for a second static one.
set_property(GLOBAL PROPERTY TARGET_SUPPORTS_SHARED_LIBS TRUE)
function(strop_export_api target)
endfunction()

# For the dependencies too. Exceptions turn a failed allocation into an error, and are the engine's
# own, which cost nothing until one is thrown.
add_compile_options(-msimd128 -fwasm-exceptions -sSUPPORT_LONGJMP=0
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-rtti;-include;${PROJECT_SOURCE_DIR}/toolchains/pointer_iterators.h>")
set(CMAKE_C_FLAGS_MINSIZEREL "-Oz -DNDEBUG")
set(CMAKE_CXX_FLAGS_MINSIZEREL "-Oz -DNDEBUG")
# A module is loaded at one address, and position-independent code would only be larger.
foreach(language C CXX)
  set(CMAKE_${language}_COMPILE_OPTIONS_PIC "")
  set(CMAKE_${language}_COMPILE_OPTIONS_PIE "")
endforeach()
# The package takes some layers' objects, and need not wait for the other layers that those link.
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)
