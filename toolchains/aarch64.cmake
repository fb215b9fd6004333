# 64-bit Arm Linux, from the Cortex-A53 on. The dot product is used where a CPU has it.
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(STROP_TRIPLE aarch64-linux-gnu)
include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)
