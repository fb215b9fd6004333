# A layer that uses the model's, and whose loops are vectorized unless it is compiled for size.
function(strop_add_kernel_layer name)
  strop_add_layer(${name} ${ARGN} USES ${model_layers})
  if(NOT for_size)
    target_compile_options(strop_${name} PRIVATE ${STROP_VECTORIZE})
  endif()
endfunction()

# The kernel interface, threads, the CPU and the cost model.
strop_add_kernel_layer(kernel_core SOURCES core/* MAY_INCLUDE cpuid.h)
# Strided copies and layout conversion.
strop_add_kernel_layer(copy HOT SOURCES copy/* USES kernel_core)
# What several back ends compute alike.
strop_add_kernel_layer(kernel_common HOT SOURCES common/* USES kernel_core copy
  MAY_INCLUDE arm_neon.h)

strop_add_kernel_layer(microkernels SOURCES microkernels/* USES kernel_core)
strop_apply_kernel_list(microkernels/dispatch.cc)
strop_apply_kernel_list(microkernels/microparams.cc)
add_subdirectory(microkernels/per_isa)

# The back ends. None uses another.
set(shared kernel_core copy kernel_common)
strop_add_kernel_layer(reference SOURCES reference/** USES ${shared}
  MAY_INCLUDE unsupported/Eigen/FFT)

strop_add_kernel_layer(eigen HOT SOURCES eigen/** USES ${shared}
  MAY_INCLUDE Eigen/* unsupported/Eigen/* kernels/registry.h)
foreach(layer strop_reference strop_eigen)
  target_link_libraries(${layer} PRIVATE external::eigen)
  # Fast math makes sqrt(4) 1.9999999, and ParallelFor is the only source of threads.
  target_compile_definitions(${layer} PRIVATE
    EIGEN_FAST_MATH=0 EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY)
endforeach()

strop_add_kernel_layer(simd SOURCES simd/** USES ${shared} microkernels
  MAY_INCLUDE kernels/kernel_search.h kernels/registry.h)
strop_apply_kernel_list(simd/packed_weights.cc)

# The steps of a replay, which run on the simd back end's loops without its kernels.
if(STROP_REPLAY OR NOT STROP_RUN_ONLY)
  strop_add_kernel_layer(replay_steps SOURCES replay/* USES ${shared} microkernels simd
    MAY_INCLUDE sanitizer/asan_interface.h)
  strop_apply_kernel_list(replay/program.cc)
endif()

if(NOT STROP_RUN_ONLY)
  # The loops that the oneDNN back end computes itself. They are tested without oneDNN too.
  strop_add_kernel_layer(onednn_exact SOURCES onednn/exact/* USES ${shared} microkernels)
endif()

# Only these layers differ with oneDNN, so builds with and without it share the compiler cache.
if(STROP_ONEDNN AND NOT STROP_RUN_ONLY)
  set(team openmp)
  set(onednn onednn)
  strop_add_kernel_layer(openmp SOURCES core/openmp/* USES kernel_core MAY_INCLUDE omp.h)
  target_link_libraries(strop_openmp PRIVATE OpenMP::OpenMP_CXX)
  strop_add_kernel_layer(onednn SOURCES onednn/* USES ${shared} microkernels onednn_exact
    MAY_INCLUDE dnnl.hpp)
  target_link_libraries(strop_onednn PRIVATE DNNL::dnnl OpenMP::OpenMP_CXX)
  strop_leave_out(core/no_openmp/* onednn/absent/*)
else()
  set(team no_openmp)
  set(onednn no_onednn)
  strop_add_kernel_layer(no_openmp SOURCES core/no_openmp/* USES kernel_core)
  strop_add_kernel_layer(no_onednn SOURCES onednn/absent/* USES kernel_core
    MAY_INCLUDE kernels/onednn/onednn.h)
  strop_leave_out(core/openmp/* onednn/*)
endif()
# It implements core/thread_team.h.
target_link_libraries(strop_kernel_core PRIVATE strop_${team})

# The registry: the only layer that sees the back ends.
strop_add_kernel_layer(kernels SOURCES * USES ${shared} microkernels reference eigen simd ${onednn}
  MAY_INCLUDE kernels/onednn/onednn.h)
strop_apply_kernel_list(families.cc)
# A few of their kernels hand work to the quickest of another type, which the registry finds.
target_link_libraries(strop_eigen PRIVATE strop_kernels)
target_link_libraries(strop_simd PRIVATE strop_kernels)

# What later layers use to run a kernel.
set(kernel_layers kernel_core copy kernels PARENT_SCOPE)
