# Windows x64, with MinGW. linux.cmake says what the settings mean.
if(NOT MINGW)
  message(FATAL_ERROR "On Windows, Strop is built with MinGW. Other compilers can link to strop.dll")
endif()

set(platform_folders windows)
set(platform_headers psapi.h windows.h)
set(platform_libraries Threads::Threads advapi32 ntdll)
set(platform_apps cli)

# GCC spills vectors with aligned moves to a stack that it has not aligned (its bug 54412).
set(platform_microkernel_options $<$<CXX_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move>)

# A unit may have more sections than the usual format counts.
add_compile_options(-Wa,-mbig-obj)
# MinGW's own libraries are linked in. Threads get as much stack as on Linux.
add_link_options(-static LINKER:--stack,8388608)

function(strop_export_api target)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${exports})
  set_property(TARGET ${target} PROPERTY PREFIX "")
  target_link_options(${target} PRIVATE LINKER:--export-all-symbols,--version-script=${exports})
endfunction()
