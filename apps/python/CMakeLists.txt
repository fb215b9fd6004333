find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# With its parent on PYTHONPATH, this folder imports as it is.
set(package ${PROJECT_BINARY_DIR}/python/strop)

nanobind_add_module(strop_python NB_SUPPRESS_WARNINGS NB_DOMAIN strop)
strop_add_sources(strop_python SOURCES native/* USES drop_in_common litert tools
  MAY_INCLUDE ${public_headers} absl/** nanobind/** numpy/*)
strop_compile_options(strop_python)
set_target_properties(strop_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(strop_python PRIVATE Python::NumPy)
# Other runtimes in the process have their own abseil, Eigen and FlatBuffers.
target_link_options(strop_python PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)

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
list(TRANSFORM files PREPEND ${package}/)
add_custom_command(OUTPUT bytecode.written
  COMMAND Python::Interpreter -m compileall -q ${package}
  COMMAND ${CMAKE_COMMAND} -E touch bytecode.written
  DEPENDS ${files}
  VERBATIM)
target_sources(strop_python PRIVATE bytecode.written)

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
