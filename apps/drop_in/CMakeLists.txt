# What stands in for ONNX Runtime and LiteRT. It all goes into one folder, which no search path has
# until `strop exec` adds it. From the program that is ../lib/strop: in a build, in an installation
# and in the wheel.
set(drop_in_folder ${PROJECT_BINARY_DIR}/lib/strop)

# Everything that `strop exec` needs, but for the Python package.
add_custom_target(strop_drop_in)

function(strop_place_in_drop_in_folder target)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${drop_in_folder})
  set_property(GLOBAL APPEND PROPERTY STROP_DROP_IN_TARGETS ${target})
  add_dependencies(strop_drop_in ${target})
endfunction()

# strop_add_drop_in_library(NAME SOURCES... USES... MAY_INCLUDE...) makes libNAME.so, as the target
# strop_drop_in_NAME. It sees no more of Strop than an app does.
function(strop_add_drop_in_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;MAY_INCLUDE")
  set(target strop_drop_in_${name})
  add_library(${target} SHARED)
  strop_add_sources(${target} SOURCES ${arg_SOURCES} USES drop_in_common ${arg_USES}
    MAY_INCLUDE ${public_headers} nlohmann/* ${arg_MAY_INCLUDE})
  strop_compile_options(${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(${target} PRIVATE strop::strop external::json)
  # Handles and callbacks may outlive a dlclose.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  strop_place_in_drop_in_folder(${target})
endfunction()

# Only glibc's dynamic linker takes audit libraries.
include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h STROP_HAS_GLIBC)
if(STROP_HAS_GLIBC)
  add_library(strop_redirect MODULE)
  strop_add_sources(strop_redirect SOURCES redirect/* MAY_INCLUDE link.h)
  target_compile_definitions(strop_redirect PRIVATE _GNU_SOURCE)
  target_compile_options(strop_redirect PRIVATE
    -O2 -ffreestanding -fno-stack-protector -fno-sanitize=all -fvisibility=hidden
    -Wall -Wextra $<$<BOOL:${STROP_WERROR}>:-Werror>)
  target_link_options(strop_redirect PRIVATE -nostdlib -fno-sanitize=all LINKER:--no-undefined)
  strop_place_in_drop_in_folder(strop_redirect)
else()
  strop_leave_out(redirect/*)
endif()

# The versions are in .egg-info folders, since a wheel's builder drops any other .dist-info.
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  python/*.py python/PKG-INFO)
foreach(module ${modules})
  configure_file(${module} ${drop_in_folder}/${module} COPYONLY)
endforeach()
# Packages such as onnxruntime-genai look for the C library there.
set(capi python/onnxruntime/capi)
file(CREATE_LINK ../../../libonnxruntime.so.1 ${drop_in_folder}/${capi}/libonnxruntime.so.1 SYMBOLIC)

# strop_install_drop_in(FOLDER LIBRARY_FOLDER [COMPONENT name]), where the second holds libstrop.
function(strop_install_drop_in folder library_folder)
  get_property(targets GLOBAL PROPERTY STROP_DROP_IN_TARGETS)
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE from)
  cmake_path(ABSOLUTE_PATH library_folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE to)
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY ${from} OUTPUT_VARIABLE way)
  install(TARGETS ${targets} DESTINATION ${folder} ${ARGN})
  list(REMOVE_ITEM targets strop_redirect)
  set_target_properties(${targets} PROPERTIES INSTALL_RPATH $ORIGIN/${way})
  set_property(TARGET strop_drop_in_onnxruntime APPEND PROPERTY INSTALL_RPATH $ORIGIN/../../../${way})
  set(capi python/onnxruntime/capi)
  install(FILES ${PROJECT_BINARY_DIR}/lib/strop/${capi}/libonnxruntime.so.1
    DESTINATION ${folder}/${capi} ${ARGN})
  install(DIRECTORY ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/python DESTINATION ${folder} ${ARGN}
    PATTERN __pycache__ EXCLUDE)
endfunction()

add_subdirectory(litert)
add_subdirectory(onnxruntime)
