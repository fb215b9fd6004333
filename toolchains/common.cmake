# What the toolchain files share. Each sets STROP_TRIPLE first.
#
# The compilers are Debian's unless CMAKE_C_COMPILER and CMAKE_CXX_COMPILER name others. Libraries
# are looked for in CMAKE_SYSROOT, a board's whole file system, or in CMAKE_FIND_ROOT_PATH, which
# may hold only what the compiler lacks.
set(CMAKE_SYSTEM_NAME Linux)
if(NOT CMAKE_C_COMPILER)
  set(CMAKE_C_COMPILER ${STROP_TRIPLE}-gcc)
endif()
if(NOT CMAKE_CXX_COMPILER)
  set(CMAKE_CXX_COMPILER ${STROP_TRIPLE}-g++)
endif()
set(CMAKE_LIBRARY_ARCHITECTURE ${STROP_TRIPLE})

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
