# 32-bit ARMv7 Linux with hardware floats and NEON. The simd kernels also need VFPv4, which CPUs
# have from the Cortex-A7 on; without it Eigen's kernels run.
set(CMAKE_SYSTEM_PROCESSOR armv7)
set(STROP_TRIPLE arm-linux-gnueabihf)
set(CMAKE_CXX_FLAGS_INIT -mfpu=neon)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)
