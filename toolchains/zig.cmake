# Linux with a chosen C library, by Zig's Clang. STROP_TRIPLE is such as aarch64-linux-gnu.2.17 or
# x86_64-linux-musl, and the environment's STROP_ZIG names the program. The C++ library is linked in.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES STROP_TRIPLE)
set(CMAKE_SYSTEM_NAME Linux)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${STROP_TRIPLE})
set(CMAKE_C_COMPILER ${CMAKE_CURRENT_LIST_DIR}/zig/cc)
set(CMAKE_CXX_COMPILER ${CMAKE_CURRENT_LIST_DIR}/zig/c++)
set(CMAKE_C_FLAGS_INIT --target=${STROP_TRIPLE})
set(CMAKE_CXX_FLAGS_INIT --target=${STROP_TRIPLE})
# With musl, programs would be static, and could load no library.
set(CMAKE_EXE_LINKER_FLAGS_INIT -dynamic)
# Zig's linker takes no --dependency-file.
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
