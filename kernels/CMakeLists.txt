find_package(Eigen3 3.4 REQUIRED NO_MODULE)

# Only a handful of files differ with oneDNN, and only they get its flags. Builds with and without
# it then share the compiler cache.
strop_sources(sources common core eigen onednn reference)
file(GLOB top_level CONFIGURE_DEPENDS *.cc *.h microkernels/*.cc microkernels/*.h simd/*.cc
  simd/*.h)
set(with_onednn ${sources})
set(without_onednn core/thread_team_absent.cc onednn/absent.cc)
set(differs "/(onednn/[a-z_]*|thread_team_[a-z]*)\\.cc$")
list(FILTER sources EXCLUDE REGEX ${differs})
list(FILTER with_onednn INCLUDE REGEX ${differs})
list(FILTER with_onednn EXCLUDE REGEX "/(absent|thread_team_absent)\\.cc$")

if(STROP_ONEDNN)
  find_package(dnnl REQUIRED)
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  if(dnnl_VERSION VERSION_LESS 2.6)
    message(FATAL_ERROR "Strop needs oneDNN 2.6 or later, or -DSTROP_ONEDNN=OFF")
  endif()
  strop_add_layer(kernels SOURCES ${sources} ${top_level} ${with_onednn} MAY_INCLUDE schema kernels)
  get_target_property(onednn_includes DNNL::dnnl INTERFACE_INCLUDE_DIRECTORIES)
  list(REMOVE_ITEM onednn_includes ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  set_source_files_properties(${with_onednn} PROPERTIES
    INCLUDE_DIRECTORIES "${onednn_includes}"
    COMPILE_FLAGS ${OpenMP_CXX_FLAGS})
  target_link_libraries(strop_kernels INTERFACE $<LINK_ONLY:DNNL::dnnl> ${OpenMP_CXX_LIBRARIES})
else()
  list(TRANSFORM without_onednn PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  set_source_files_properties(${without_onednn} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  strop_add_layer(kernels SOURCES ${sources} ${top_level} ${without_onednn}
                  MAY_INCLUDE schema kernels)
endif()

add_subdirectory(microkernels/per_isa)

target_link_libraries(strop_kernels PUBLIC strop_schema PRIVATE Eigen3::Eigen)
target_compile_definitions(strop_kernels PRIVATE ${STROP_EIGEN_DEFINITIONS})
# At -O2, GCC vectorizes only loops that need no remainder.
target_compile_options(strop_kernels PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
