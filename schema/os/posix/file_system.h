// What POSIX has no call for. The folder of each system that builds on this one defines it.
#pragma once

#include <sys/types.h>

namespace strop {

// Whether nobody can write to the file system on `device`. False if that is not known.
bool IsReadOnlyFileSystem(dev_t device);

// Opens a new file in `folder` for writing. It has no name, so the system deletes it if the process
// is killed. Negative where that is not supported, as on NFS.
int OpenUnnamedFile(const char* folder);
// Links such a file into its folder. Sets errno if it fails.
bool NameFile(int file, const char* path);

}  // namespace strop
