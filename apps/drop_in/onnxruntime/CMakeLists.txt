strop_add_drop_in_library(onnxruntime SOURCES *)
# The name that programs linked with ONNX Runtime ask for.
set_target_properties(strop_drop_in_onnxruntime PROPERTIES SOVERSION 1)

# A program imports OrtGetApiBase at the version of the release that it was linked with. A symbol
# without a version satisfies that, but the loader also looks for the version itself: it warns if
# the library defines none, and fails if it defines only others. So every likely one is defined,
# and is empty. The exports match no pattern here, which leaves them without a version.
set(versions "STROP { local: _*; };\n")
foreach(minor RANGE 63)
  foreach(patch RANGE 9)
    string(APPEND versions "VERS_1.${minor}.${patch} {};\n")
  endforeach()
endforeach()
set(script ${CMAKE_CURRENT_BINARY_DIR}/versions.map)
file(CONFIGURE OUTPUT ${script} CONTENT "${versions}")
set_target_properties(strop_drop_in_onnxruntime PROPERTIES LINK_DEPENDS ${script})
target_link_options(strop_drop_in_onnxruntime PRIVATE LINKER:--version-script=${script})
