# A wheel holds the library's code once. Its libstrop also has the command line and the bridge, and
# serves the extension, the drop-in libraries and a program that only calls it.
get_target_property(cli_libraries strop_cli LINK_LIBRARIES)
add_library(strop_bundle SHARED command_line.c
  $<TARGET_OBJECTS:strop_api> $<TARGET_OBJECTS:strop_full_api> $<TARGET_OBJECTS:strop_bridge>
  $<TARGET_OBJECTS:strop_cli>)
strop_check_includes(strop_bundle SOURCES * MAY_INCLUDE ${public_headers})
target_include_directories(strop_bundle PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(strop_bundle PRIVATE ${cli_libraries})
strop_export_api(strop_bundle)
# A wheel has no symbolic links, so the file itself gets the name that its users ask for.
get_target_property(soversion strop_shared SOVERSION)
set_target_properties(strop_bundle PROPERTIES OUTPUT_NAME strop SOVERSION ${soversion}
  LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(strop_bundle_program program.c)
target_link_libraries(strop_bundle_program PRIVATE strop_bundle)
set_target_properties(strop_bundle_program PROPERTIES OUTPUT_NAME strop INSTALL_RPATH $ORIGIN/../lib
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The program finds the drop-in folder from its own, so both are inside the package.
install(TARGETS strop_bundle_program DESTINATION strop/bin COMPONENT wheel)
install(TARGETS strop_bundle LIBRARY DESTINATION strop/lib COMPONENT wheel NAMELINK_SKIP)
