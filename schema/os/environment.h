// What a process is started with. On Windows all of it is turned into UTF-8.
#pragma once

#include <optional>
#include <string>

namespace strop {

struct ProgramArguments {
  int count = 0;
  // A null pointer follows the last. They last as long as the process.
  char** words = nullptr;
};
// Takes those of `main`, which on Windows have lost the letters outside the user's code page.
ProgramArguments ArgumentsOfMain(int argc, char** argv);

// Of the environment.
std::optional<std::string> Variable(const char* name);

// Where the user's programs keep their caches: $XDG_CACHE_HOME, ~/.cache or %LOCALAPPDATA%. Empty
// if the environment does not tell.
std::string UserCacheFolder();

}  // namespace strop
