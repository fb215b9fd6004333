# Makes the extension load oneDNN when a model first needs it, through the carrier: an empty library
# beside it, whose dependency on oneDNN the dynamic loader and auditwheel can follow.
find_package(dnnl REQUIRED)

set(generated ${STROP_GENERATED_DIR}/apps/python/onednn)
file(CONFIGURE OUTPUT ${generated}/carrier.c CONTENT "")
add_library(strop_onednn_carrier MODULE ${generated}/carrier.c)
set_target_properties(strop_onednn_carrier PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(strop_onednn_carrier PRIVATE DNNL::dnnl)
target_link_options(strop_onednn_carrier PRIVATE LINKER:--no-as-needed)

# The functions differ between releases and configurations, so the header itself is asked.
get_target_property(folders DNNL::dnnl INTERFACE_INCLUDE_DIRECTORIES)
list(TRANSFORM folders PREPEND -I OUTPUT_VARIABLE flags)
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -P ${flags} -include dnnl.h ${generated}/carrier.c
  OUTPUT_VARIABLE declarations COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "dnnl_[a-z0-9_]+\\(" lines "${declarations}")
list(TRANSFORM lines REPLACE "(.+)\\(" "STROP_FORWARD(\\1)\n")
list(JOIN lines "" lines)
file(CONFIGURE OUTPUT ${generated}/functions.inc CONTENT "${lines}")

add_library(strop_onednn_forwarders OBJECT)
strop_add_sources(strop_onednn_forwarders SOURCES *
  MAY_INCLUDE apps/python/onednn/functions.inc dlfcn.h dnnl.h)
strop_compile_options(strop_onednn_forwarders)
target_include_directories(strop_onednn_forwarders SYSTEM PRIVATE ${folders})
target_compile_definitions(strop_onednn_forwarders PRIVATE
  STROP_ONEDNN_CARRIER="$<TARGET_FILE_NAME:strop_onednn_carrier>")

# With every call answered, the linker drops the library's own dependency.
target_link_libraries(${holder} PRIVATE strop_onednn_forwarders ${CMAKE_DL_LIBS})
target_link_options(${holder} PRIVATE LINKER:--as-needed)
add_dependencies(strop_python strop_onednn_carrier)

if(SKBUILD)
  install(TARGETS strop_onednn_carrier DESTINATION strop/lib COMPONENT wheel)
endif()
