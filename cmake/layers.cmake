# Layers: each source file is in one target, and the build fails if it includes a header that the
# target does not allow.
#
# Files are named by patterns:
#   folder/*        the files in a folder, without its subfolders
#   folder/**       the same, with them
#   folder/name.h   one file
#
# The functions here take these arguments:
#   SOURCES pattern...      from the current folder. They may include each other.
#   USES layer...           earlier layers, to link and to include. What those use is not passed on.
#   MAY_INCLUDE pattern...  other headers, as an #include writes them. Standard ones need no entry.

# Builds nothing but the checks.
add_custom_target(strop_check_includes)

# The C and C++ files that the patterns match.
function(strop_find_sources result)
  set(found "")
  foreach(pattern IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH pattern NORMALIZE)
    if(pattern MATCHES "(.*\\*)\\*$")
      file(GLOB_RECURSE files CONFIGURE_DEPENDS ${CMAKE_MATCH_1})
    else()
      file(GLOB files CONFIGURE_DEPENDS LIST_DIRECTORIES false ${pattern})
    endif()
    list(FILTER files INCLUDE REGEX "\\.(c|cc|cpp|h|hpp|inc|def)$")
    if(NOT files)
      message(FATAL_ERROR "No source file matches ${pattern}")
    endif()
    list(APPEND found ${files})
  endforeach()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# The same patterns, as an #include writes them.
function(strop_patterns_from_root result)
  set(patterns "")
  foreach(pattern IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH pattern NORMALIZE)
    cmake_path(RELATIVE_PATH pattern BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    list(APPEND patterns ${pattern})
  endforeach()
  set(${result} ${patterns} PARENT_SCOPE)
endfunction()

# Records that the files have their place.
function(strop_claim)
  get_property(claimed GLOBAL PROPERTY STROP_CLAIMED)
  foreach(file IN LISTS ARGN)
    if(file IN_LIST claimed)
      message(FATAL_ERROR "${file} is in two layers")
    endif()
  endforeach()
  set_property(GLOBAL APPEND PROPERTY STROP_CLAIMED ${ARGN})
endfunction()

# strop_leave_out(pattern...) accounts for sources that the build's options do not ask for.
function(strop_leave_out)
  strop_find_sources(files ${ARGN})
  strop_claim(${files})
endfunction()

# strop_leave_out_other_folders(FOLDER subfolder...) does so for all of its subfolders but these.
function(strop_leave_out_other_folders folder)
  cmake_path(ABSOLUTE_PATH folder NORMALIZE)
  file(GLOB names CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
  foreach(name IN LISTS names)
    if(IS_DIRECTORY ${folder}/${name} AND NOT name IN_LIST ARGN)
      file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/${name}/*)
      strop_claim(${files})
    endif()
  endforeach()
endfunction()

# strop_require_layers(pattern...) fails if a matching file is in no layer, and not left out either.
function(strop_require_layers)
  strop_find_sources(files ${ARGN})
  get_property(claimed GLOBAL PROPERTY STROP_CLAIMED)
  list(REMOVE_ITEM files ${claimed})
  if(files)
    list(JOIN files "\n " files)
    message(FATAL_ERROR "These files are in no layer:\n ${files}")
  endif()
endfunction()

# strop_check_includes(TARGET SOURCES... USES... MAY_INCLUDE...) makes the target wait for a check
# of the sources. It neither adds them nor links anything.
function(strop_check_includes target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;MAY_INCLUDE")
  strop_find_sources(files ${arg_SOURCES})
  strop_claim(${files})

  strop_patterns_from_root(allowed ${arg_SOURCES})
  list(GET allowed 0 first)
  foreach(layer IN LISTS arg_USES)
    if(NOT TARGET strop_${layer})
      message(FATAL_ERROR "${target} uses '${layer}', which is not an earlier layer")
    endif()
    get_property(patterns TARGET strop_${layer} PROPERTY STROP_PATTERNS)
    list(APPEND allowed ${patterns})
  endforeach()
  list(APPEND allowed ${arg_MAY_INCLUDE})

  cmake_path(GET first PARENT_PATH folder)
  string(MAKE_C_IDENTIFIER strop_check_${folder} check)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_includes.cmake)
  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${check}.passed)
  add_custom_command(OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" "-DALLOWED=${allowed}" -DSTAMP=${stamp} -P ${script}
    DEPENDS ${files} ${script}
    COMMENT "Checking what ${folder} includes"
    VERBATIM)
  add_custom_target(${check} DEPENDS ${stamp})
  add_dependencies(${target} ${check})
  add_dependencies(strop_check_includes ${check})
endfunction()

# strop_add_sources(TARGET SOURCES... USES... MAY_INCLUDE...) fills a library, program or module.
function(strop_add_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;MAY_INCLUDE")
  strop_check_includes(${target} ${ARGN})
  strop_find_sources(files ${arg_SOURCES})
  target_sources(${target} PRIVATE ${files})
  list(TRANSFORM arg_USES PREPEND strop_)
  target_link_libraries(${target} PUBLIC ${arg_USES})
endfunction()

# strop_add_layer(NAME [HOT] SOURCES... USES... MAY_INCLUDE...) makes the library strop_NAME, which
# may also include abseil. A run spends its time in HOT layers, so even a small build optimizes
# those for speed.
function(strop_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg HOT "" "SOURCES;USES;MAY_INCLUDE")
  set(target strop_${name})
  add_library(${target} STATIC)
  strop_add_sources(${target}
    SOURCES ${arg_SOURCES} USES ${arg_USES} MAY_INCLUDE absl/** ${arg_MAY_INCLUDE})
  strop_patterns_from_root(patterns ${arg_SOURCES})
  set_target_properties(${target} PROPERTIES
    STROP_PATTERNS "${patterns}"
    # Where two layers call each other, the linker may need a third look at their archives.
    LINK_INTERFACE_MULTIPLICITY 3)
  strop_compile_options(${target})
  if(for_size)
    strop_compile_small_layer(${target} ${arg_HOT})
  endif()
  if(arg_HOT)
    target_compile_options(${target} PRIVATE ${STROP_VECTORIZE})
  endif()
  set_property(GLOBAL APPEND PROPERTY STROP_LAYERS ${target})
endfunction()
