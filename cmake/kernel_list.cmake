# Reads STROP_KERNELS, a list that `strop convert --list-kernels` writes, and hands it to the few
# files that decide what is linked. All other objects are the same with any list.
set(STROP_KERNELS "" CACHE FILEPATH "The families of operators and kernels to link; empty for all")

# For each source file that calls IsLinked or IfListed.
function(strop_apply_kernel_list source)
  cmake_path(ABSOLUTE_PATH source)
  if(NOT EXISTS ${source})
    message(FATAL_ERROR "There is no file ${source}")
  endif()
  if(for_size)
    set_property(SOURCE ${source} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
  if(STROP_KERNELS)
    set_property(SOURCE ${source} APPEND PROPERTY
      COMPILE_DEFINITIONS STROP_LISTED_FAMILIES=",${listed_families},")
  endif()
endfunction()

if(NOT STROP_KERNELS)
  return()
elseif(NOT STROP_RUN_ONLY)
  message(FATAL_ERROR "STROP_KERNELS needs STROP_RUN_ONLY, as converting needs every operator")
endif()

if(NOT EXISTS ${STROP_KERNELS} OR IS_DIRECTORY ${STROP_KERNELS})
  message(FATAL_ERROR "STROP_KERNELS: there is no file ${STROP_KERNELS}")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${STROP_KERNELS})
file(READ ${STROP_KERNELS} text)
string(ASCII 239 187 191 byte_order_mark)
string(REPLACE ${byte_order_mark} "" text "${text}")
string(REGEX REPLACE "#[^\r\n]*" "" text "${text}")
string(REGEX MATCHALL "[^ \t\r\n]+" listed "${text}")
if(NOT listed)
  message(FATAL_ERROR "${STROP_KERNELS} lists nothing")
endif()

file(READ schema/ops/families.cc operator_table)
file(READ kernels/families.cc kernel_table)
foreach(family ${listed})
  string(FIND "${operator_table}${kernel_table}" "IfListed(\"${family}\"" place)
  if(place EQUAL -1)
    message(FATAL_ERROR "${STROP_KERNELS}: this release has no family '${family}'; "
                        "write the list anew with `strop convert --list-kernels`")
  endif()
endforeach()

# Any plan may convert between layouts.
list(APPEND listed operators/transpose reference/transpose)
list(REMOVE_DUPLICATES listed)
list(SORT listed)
list(JOIN listed "," listed_families)
