#include <pthread.h>

#include "schema/os/process.h"

namespace strop {

void OnFork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

}  // namespace strop
