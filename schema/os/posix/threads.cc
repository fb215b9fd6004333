#include "schema/os/threads.h"

#include <pthread.h>

#include "schema/os/process.h"

namespace strop {

std::string& TextOfThisThread() {
  thread_local std::string text;
  return text;
}

bool WereOtherThreadsEnded() { return false; }

void OnFork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

}  // namespace strop
