#pragma once

#include <string>

namespace strop {

// One string for each thread, which is freed when the thread ends. Throws bad_alloc. Portable code
// has no thread_local with a destructor, which MinGW runs after it has freed the object.
std::string& TextOfThisThread();

// Whether the system has ended the other threads, wherever they were. Windows does so at exit,
// before the destructors of a DLL's globals run. What those threads used must then be left alone.
bool WereOtherThreadsEnded();

}  // namespace strop
