# What `cmake --install` and CPack lay down. The result can be moved as a whole.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# What the installed static library needs: pkg-config modules, and libraries that have none.
get_property(fetched GLOBAL PROPERTY STROP_FETCHED)
set(static_modules absl_hash absl_statusor absl_str_format flatbuffers libzip zlib)
list(REMOVE_ITEM static_modules ${fetched} "")
set(static_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM static_libraries ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
list(APPEND static_libraries pthread)
if(STROP_ONEDNN)
  list(PREPEND static_libraries dnnl ${OpenMP_CXX_LIB_NAMES})
endif()
list(REMOVE_DUPLICATES static_libraries)

install(DIRECTORY runtime/include/strop TYPE INCLUDE)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(TARGETS strop_shared EXPORT shared INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET strop_cli)
  install(TARGETS strop_cli)
endif()
if(TARGET strop_drop_in)
  cmake_path(SET drop_in_folder NORMALIZE ${CMAKE_INSTALL_BINDIR}/../lib/strop)
  strop_install_drop_in(${drop_in_folder} ${CMAKE_INSTALL_LIBDIR})
endif()

# find_package(strop)
set(staged ${PROJECT_BINARY_DIR}/package)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/strop)
install(EXPORT shared NAMESPACE strop:: FILE strop-shared.cmake DESTINATION ${config_folder})
configure_package_config_file(cmake/strop-config.cmake.in ${staged}/strop-config.cmake
  INSTALL_DESTINATION ${config_folder} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${staged}/strop-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${staged}/strop-config.cmake ${staged}/strop-config-version.cmake
  DESTINATION ${config_folder})

# pkg-config. The static library has a module of its own: private requirements would make users of
# the shared one install their development packages too.
function(strop_install_pkg_config name requires libs)
  file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  list(JOIN requires " " requires)
  list(JOIN libs " " libs)
  configure_file(cmake/strop.pc.in ${staged}/${name}.pc @ONLY)
  install(FILES ${staged}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
strop_install_pkg_config(strop "" -lstrop)

# The static library is of no use without those that it calls, and fetched ones are not installed.
if(NOT fetched MATCHES "abseil|libzip|zlib")
  install(TARGETS strop_static EXPORT static INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT static NAMESPACE strop:: FILE strop-static.cmake DESTINATION ${config_folder})
  list(TRANSFORM static_libraries PREPEND -l OUTPUT_VARIABLE static_flags)
  strop_install_pkg_config(strop-static "${static_modules}" "-l:libstrop.a;${static_flags}")
endif()
strop_install_licences(${CMAKE_INSTALL_DOCDIR}/third-party)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Strop authors")
  set(CPACK_PACKAGE_DESCRIPTION
    "Runs .tflite, .onnx and .strop models: the C and C++ libraries and the command line.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # Reports draw their graphs with it.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS graphviz)
  include(CPack)
endif()
