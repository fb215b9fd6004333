# Linux, and the best guess for a system that has no file here. Each file sets what this one does.

# The subfolders of schema/os, the system's headers that they include, and what they link.
set(platform_folders posix linux)
set(platform_headers dirent.h fcntl.h malloc.h pthread.h sched.h spawn.h sys/* unistd.h)
set(platform_libraries Threads::Threads)

# Of cli, drop_in and web: the subfolders of apps that are built. Examples come with the first.
set(platform_apps cli drop_in)

set(platform_microkernel_options "")

# Makes a shared library export the C API and nothing else.
function(strop_export_api target)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${exports})
  # Worker threads outlive a dlclose, so their code must too.
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
endfunction()
