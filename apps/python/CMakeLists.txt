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

add_library(strop_python MODULE)
strop_add_sources(strop_python SOURCES native/* USES drop_in_common litert tools
  MAY_INCLUDE ${public_headers} absl/** Python.h pthread.h unistd.h)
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

# It takes indirect functions, which only glibc has.
include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h STROP_HAS_GLIBC)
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
  # The program finds the drop-in folder from its own, so both are inside the package.
  install(TARGETS strop_cli DESTINATION strop/bin COMPONENT wheel)
  install(FILES _strop_launcher.py DESTINATION . COMPONENT wheel)
  # A wheel has no symbolic links, so the file itself gets the name that its users ask for.
  set_property(TARGET strop_shared PROPERTY VERSION)
  install(TARGETS strop_shared LIBRARY DESTINATION strop/lib COMPONENT wheel NAMELINK_SKIP)
  strop_install_drop_in(strop/lib/strop strop/lib COMPONENT wheel)
endif()
