# How a dependency is looked for on the system, fetched and compiled.
include(FetchContent)

function(strop_pin name version licence)
  set(pinned_${name} ${version} PARENT_SCOPE)
  set(licence_of_${name} ${licence} PARENT_SCOPE)
  # With a folder that does not exist, FetchContent leaves the project's own CMake files alone.
  FetchContent_Declare(strop_${name} ${ARGN} SOURCE_SUBDIR not-added)
endfunction()

# Sets `source` to the pinned source's folder.
function(strop_fetch name)
  message(STATUS "Strop uses its own ${name} ${pinned_${name}}")
  FetchContent_MakeAvailable(strop_${name})
  set(source ${strop_${name}_SOURCE_DIR} PARENT_SCOPE)
  set_property(GLOBAL APPEND PROPERTY STROP_FETCHED ${name})
  set_property(GLOBAL PROPERTY STROP_LICENCE_${name}
    ${strop_${name}_SOURCE_DIR}/${licence_of_${name}})
endfunction()

# Sets `may_look` to whether the system's copy is wanted, by FetchContent's own rules.
function(strop_may_look_for name)
  string(TOUPPER FETCHCONTENT_SOURCE_DIR_STROP_${name} local_copy)
  if(${local_copy} OR FETCHCONTENT_TRY_FIND_PACKAGE_MODE STREQUAL NEVER)
    set(may_look OFF PARENT_SCOPE)
  else()
    set(may_look ON PARENT_SCOPE)
  endif()
endfunction()

# strop_look_for(NAME HEADER [LIBRARY name] [SUBFOLDER name] [AT_LEAST version IN header... AS regex])
# sets `found`, and with it `headers`, `library` and `version`. The macros that match the regex give
# the version's parts. Headers tell more reliably than CMake packages, which some systems lack, and
# which cannot be unloaded if they prove too old.
function(strop_look_for name header)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "LIBRARY;SUBFOLDER;AT_LEAST;AS" IN)
  set(found OFF PARENT_SCOPE)
  strop_may_look_for(${name})
  if(NOT may_look)
    return()
  endif()
  string(TOUPPER STROP_${name} prefix)
  find_path(${prefix}_INCLUDE_DIR ${header} PATH_SUFFIXES ${arg_SUBFOLDER})
  set(headers ${${prefix}_INCLUDE_DIR})
  set(library "")
  if(arg_LIBRARY)
    find_library(${prefix}_LIBRARY ${arg_LIBRARY})
    set(library ${${prefix}_LIBRARY})
  endif()
  if(NOT headers OR (arg_LIBRARY AND NOT library))
    return()
  endif()

  set(parts "")
  foreach(file IN LISTS arg_IN)
    if(NOT parts AND EXISTS ${headers}/${file})
      file(STRINGS ${headers}/${file} parts REGEX "^#define +${arg_AS} +[0-9]+")
    endif()
  endforeach()
  list(TRANSFORM parts REPLACE "^#define +[A-Z0-9_]+ +([0-9]+).*" "\\1")
  list(JOIN parts . version)
  if(version AND version VERSION_LESS arg_AT_LEAST)
    message(STATUS "The system's ${name} ${version} is older than ${arg_AT_LEAST}")
    return()
  endif()
  set(found ON)
  return(PROPAGATE found headers library version)
endfunction()

# Makes external::NAME, which is seen only in Strop's folders.
function(strop_add_external name headers)
  add_library(external::${name} INTERFACE IMPORTED)
  target_include_directories(external::${name} INTERFACE ${headers})
  target_link_libraries(external::${name} INTERFACE ${ARGN})
endfunction()

# strop_need_headers(NAME FOLDER_IN_SOURCE HEADER LOOK_FOR_OPTION...) for a header-only library.
function(strop_need_headers name folder)
  strop_look_for(${name} ${ARGN})
  if(NOT found)
    strop_fetch(${name})
    cmake_path(SET headers NORMALIZE ${source}/${folder})
  endif()
  strop_add_external(${name} ${headers})
endfunction()

# Until the end of the block, libraries are fit to be linked into Strop's without being seen there.
macro(strop_compile_privately)
  set(BUILD_SHARED_LIBS OFF)
  set(BUILD_TESTING OFF)
  # Variables then overrule a project's options, which stay out of the cache.
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  foreach(language C CXX)
    set(CMAKE_${language}_VISIBILITY_PRESET hidden)
    string(APPEND CMAKE_${language}_FLAGS " -w")
  endforeach()
endmacro()

# For a few C files, whose own CMake files would install them or write into their folder.
function(strop_compile_external name headers)
  strop_compile_privately()
  add_library(strop_external_${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(strop_external_${name} PRIVATE ${headers})
  strop_add_external(${name} ${headers} strop_external_${name})
endfunction()

# strop_install_licences(FOLDER [COMPONENT name]) for the fetched libraries, which are linked in.
function(strop_install_licences folder)
  get_property(fetched GLOBAL PROPERTY STROP_FETCHED)
  list(REMOVE_ITEM fetched googletest)
  foreach(name IN LISTS fetched)
    get_property(licence GLOBAL PROPERTY STROP_LICENCE_${name})
    install(FILES ${licence} DESTINATION ${folder} RENAME ${name}-${pinned_${name}}.txt ${ARGN})
  endforeach()
endfunction()
