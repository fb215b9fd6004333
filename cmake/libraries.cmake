# The two libraries that apps link: strop::strop, which is shared, and strop::static. Both are made
# of the layers' objects, so nothing is compiled twice.

add_library(strop_shared SHARED $<TARGET_OBJECTS:strop_api> $<TARGET_OBJECTS:strop_full_api>)
set_target_properties(strop_shared PROPERTIES
  EXPORT_NAME strop
  VERSION ${PROJECT_VERSION}
  # It rises only with a release that programs must be compiled again for.
  SOVERSION 0)
strop_export_api(strop_shared)

get_property(layers GLOBAL PROPERTY STROP_LAYERS)
get_property(per_isa GLOBAL PROPERTY STROP_PER_ISA_OBJECTS)
set(objects ${layers} ${per_isa})
list(TRANSFORM objects REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>")
add_library(strop_static STATIC ${objects})
set_target_properties(strop_static PROPERTIES EXPORT_NAME static)

foreach(library strop_shared strop_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME strop LINKER_LANGUAGE CXX)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
  target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:strop_api>)
endforeach()

add_library(strop::strop ALIAS strop_shared)
add_library(strop::static ALIAS strop_static)
