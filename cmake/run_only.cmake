# libstrop_run.so, which has the full C API but only runs .strop files.

# Of the copies of an inline function, the linker keeps the first. So the HOT layers come last, or
# their larger copies would serve everyone.
set(layers
  platform tensor graph operators format_common format_strop
  kernel_core no_openmp microkernels reference simd no_onednn kernels
  lowering runtime loader api run_only
  copy kernel_common eigen resampler)
if(STROP_REPLAY)
  list(REMOVE_ITEM layers lowering runtime loader run_only)
  list(PREPEND layers replay replay_steps)
endif()
list(TRANSFORM layers PREPEND strop_)
get_property(per_isa GLOBAL PROPERTY STROP_PER_ISA_OBJECTS)

# Objects, since archives would have to be in an order, and the stand-ins are called from below.
add_library(strop_run_objects INTERFACE)
foreach(layer IN LISTS layers per_isa)
  target_sources(strop_run_objects INTERFACE $<TARGET_OBJECTS:${layer}>)
endforeach()
target_link_libraries(strop_run_objects INTERFACE strop_api)

add_library(strop_run SHARED)
add_library(strop::run ALIAS strop_run)
set_target_properties(strop_run PROPERTIES LINKER_LANGUAGE CXX)
target_include_directories(strop_run INTERFACE ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(strop_run PRIVATE strop_run_objects)
strop_export_api(strop_run)
target_link_options(strop_run PRIVATE LINKER:--gc-sections,--no-undefined,-O1)
if(both_forms)
  # The code is generated here, and only sections of their own can be dropped.
  target_link_options(strop_run PRIVATE
    -flto -flto-partition=one -ffunction-sections -fdata-sections -Wno-psabi)
endif()
if(STROP_REPLAY AND for_size)
  # The linker would pad the file by up to 64 KB, to end its 4 KB of relocated constants on a page.
  target_link_options(strop_run PRIVATE LINKER:-z,norelro)
endif()
get_target_property(is_imported absl::status IMPORTED)
if(for_size AND NOT is_imported)
  set_target_properties(absl_cordz_info PROPERTIES
    SOURCES ${PROJECT_SOURCE_DIR}/runtime/run_only/abseil/no_cordz.cc)
endif()
# Only for the linter.
add_library(strop_no_cordz OBJECT EXCLUDE_FROM_ALL runtime/run_only/abseil/no_cordz.cc)
strop_compile_options(strop_no_cordz)
target_link_libraries(strop_no_cordz PRIVATE absl::status)

install(DIRECTORY runtime/include/strop TYPE INCLUDE)
install(TARGETS strop_run)

# Links the library's code into a program. That is static if abseil is, so that it works on a board
# with nothing installed.
function(strop_make_small_program target)
  strop_compile_options(${target})
  if(for_size)
    strop_compile_small(${target})
  endif()
  target_link_libraries(${target} PRIVATE strop_run_objects)
  target_link_options(${target} PRIVATE -fno-lto LINKER:--gc-sections
    $<$<BOOL:${STROP_ABSEIL_SOURCE}>:-static>)
endfunction()
