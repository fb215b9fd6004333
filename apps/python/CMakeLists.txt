# The extension uses the limited API of Python 3.11, so one binary serves every later version. It
# needs Python's headers, and nothing of NumPy or libpython.
set(STROP_PYTHON_HEADERS "" CACHE STRING
  "The folders of the target's Python.h and pyconfig.h. By default, Python_EXECUTABLE's")
if(NOT STROP_PYTHON_HEADERS)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  set(STROP_PYTHON_HEADERS ${Python_INCLUDE_DIRS})
endif()
find_package(Threads REQUIRED)

# With its parent on PYTHONPATH, this folder imports as it is.
set(package ${PROJECT_BINARY_DIR}/python/strop)

add_library(strop_bridge STATIC)
strop_add_sources(strop_bridge SOURCES bridge/* USES tools MAY_INCLUDE ${public_headers})
strop_compile_options(strop_bridge)

add_library(strop_python MODULE)
strop_add_sources(strop_python SOURCES native/* USES drop_in_common litert
  MAY_INCLUDE ${public_headers} absl/** apps/python/bridge/bridge.h Python.h pthread.h unistd.h)
strop_compile_options(strop_python)
target_compile_definitions(strop_python PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(strop_python SYSTEM PRIVATE ${STROP_PYTHON_HEADERS})
target_link_libraries(strop_python PRIVATE Threads::Threads)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(strop_python PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${package}
  LINK_DEPENDS ${exports})
target_link_options(strop_python PRIVATE LINKER:--version-script=${exports} LINKER:--gc-sections
  $<$<CONFIG:Release,MinSizeRel>:-s>)

# The target that holds the library's code.
if(SKBUILD)
  add_subdirectory(bundle)
  set(holder strop_bundle)
  target_link_libraries(strop_python PRIVATE strop_bundle absl::inlined_vector absl::strings)
  set_target_properties(strop_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  add_dependencies(strop_python strop_bundle_program)
else()
  strop_leave_out(bundle/*)
  set(holder strop_python)
  target_link_libraries(strop_python PRIVATE strop_bridge)
endif()

# It takes indirect functions, which only glibc has.
if(STROP_ONEDNN AND STROP_HAS_GLIBC)
  add_subdirectory(onednn)
else()
  strop_leave_out(onednn/*)
endif()

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/strop
  strop/*.py strop/*.pyi strop/py.typed)
foreach(file ${files})
  configure_file(strop/${file} ${package}/${file} COPYONLY)
endforeach()

# As pip does for a wheel. A Python that may not write here would compile them at every start.
if(TARGET Python::Interpreter)
  list(TRANSFORM files PREPEND ${package}/)
  add_custom_command(OUTPUT bytecode.written
    COMMAND Python::Interpreter -m compileall -q ${package}
    COMMAND ${CMAKE_COMMAND} -E touch bytecode.written
    DEPENDS ${files}
    VERBATIM)
  target_sources(strop_python PRIVATE bytecode.written)
endif()

if(SKBUILD)
  install(TARGETS strop_python DESTINATION strop COMPONENT wheel)
  install(FILES _strop_launcher.py DESTINATION . COMPONENT wheel)
  strop_install_licences(${SKBUILD_METADATA_DIR}/licenses/third-party COMPONENT wheel)
  strop_install_drop_in(strop/lib/strop strop/lib COMPONENT wheel)
endif()
